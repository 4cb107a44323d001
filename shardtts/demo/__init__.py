"""A small spoken corpus that needs no download."""
