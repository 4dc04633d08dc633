"""MLIR's own verifier, as findings."""
