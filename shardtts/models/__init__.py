"""Neural models that take a list of clips and give each the result that it would get alone.

`files`, `arrays`, `kmeans`, `levels`, `frames`, `devices`, `hosting`, `sharing` and `codecs.families` serve the
coordinator or the workers that feed a GPU, and import torch only when they must.
"""
