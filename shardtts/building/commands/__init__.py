"""The commands that change a dataset, each a short list of steps."""
