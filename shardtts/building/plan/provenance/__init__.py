"""Where a dataset's utterances came from: remembering its corpora, and reading them again for `update`."""
