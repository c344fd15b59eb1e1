"""Samplers, which choose windows."""
