"""Metrics, accuracy estimates, and which items to label."""
