"""Looking at a dataset: the HTML report with its suspects, and pictures of one utterance."""
