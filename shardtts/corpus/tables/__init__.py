"""Readers of listings that are tables: delimited text, JSON and Parquet."""
