"""Which shard each utterance goes to, what each shard needs computed, and the earlier work that can be reused."""
