"""Plumbing that knows nothing of regression: files, threads, memory, compiling and display."""
