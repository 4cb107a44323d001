"""Plain functions on text: cleaners, phonemizers and symbol tables. They know nothing of shards."""
