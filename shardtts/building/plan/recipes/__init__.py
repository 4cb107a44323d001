"""Which recipe makes a dataset's stored fields, and whether a recipe suits the dataset or the corpus."""
