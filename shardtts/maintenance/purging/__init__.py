"""Erasing utterances from every file of a dataset. It is the one thing that changes a version after its commit."""
