"""The stored format: manifest, table, tars, indexes and member encodings. See docs/format.md."""
