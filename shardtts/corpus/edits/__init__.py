"""Reading an edit: the table, or the rows from Python, with which a user corrects a dataset."""
