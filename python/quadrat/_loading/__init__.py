"""Loaders, which read windows into batches."""
