"""Edits that remove findings. One is offered only where it keeps the results for every input."""
