"""Recipes, and the paper's experiments."""
