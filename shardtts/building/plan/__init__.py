"""What there is to do: rows, splits and shards, and the earlier work that can be reused."""
