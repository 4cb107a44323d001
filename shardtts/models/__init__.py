"""Neural models that take a list of clips and give each the result that it would get alone.

`files`, `arrays`, `kmeans`, `levels`, `devices` and `codecs.families` serve the coordinator too, and import torch only
when they must.
"""
