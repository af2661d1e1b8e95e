"""Starts other than a labelled source, turned into the source rows that every method takes."""
