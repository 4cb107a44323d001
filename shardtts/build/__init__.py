"""Building a dataset: assign utterances to shards, compute their fields on all cores, commit."""
