"""Folders, tables, feature files and arrays, all read into one `Domain` type."""
