"""A dataset as the files that other programs expect."""
