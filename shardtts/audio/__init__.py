"""Plain functions on audio and arrays. They know nothing of shards."""
