"""What runs in worker processes: analysing, stepping and running. None of it imports pygls."""
