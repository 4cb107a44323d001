"""Readers that turn a corpus on disk into utterances, one per layout. They know nothing of shards."""
