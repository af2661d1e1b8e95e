"""Devices, threads, processes and progress."""
