"""Reading a dataset: by id, or as planned batches. Nothing here imports the building side."""
