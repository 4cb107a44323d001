"""What `make cuda` runs."""
