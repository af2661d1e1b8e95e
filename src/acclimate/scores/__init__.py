"""Metrics against the truth."""
