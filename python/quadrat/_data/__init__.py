"""Datasets, their splits, and what is measured on them."""
