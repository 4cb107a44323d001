"""What an edit changes in a dataset, and what earlier edits decide for a corpus's utterances."""
