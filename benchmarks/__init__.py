"""Benchmarks. Each measures shardtts and its peers in turn, in one run."""
