"""The build engine: every change to a dataset is one transaction."""
