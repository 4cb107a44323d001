"""Recipes and trainers' configs, and the graph of fields that a recipe resolves to."""
