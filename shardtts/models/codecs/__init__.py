"""Neural codecs: audio to (rows, frames) of codes, and back.

`families` says what a codec's config means, and imports torch only to load a model.
"""
