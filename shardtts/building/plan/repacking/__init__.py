"""A packed dataset as the corpus of another one."""
