"""A reader for each way that a corpus is laid out, and the detection of which one applies."""
