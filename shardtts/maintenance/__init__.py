"""Looking after a dataset: its versions, and copying, checking, mending and cleaning it."""
