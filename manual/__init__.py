"""Generates the reference in docs/reference from the code, and configures the manual's site. It is not shipped."""
