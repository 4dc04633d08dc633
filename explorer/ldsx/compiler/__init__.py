"""Verifying and lowering with a real MLIR compiler, which runs only in child processes."""
