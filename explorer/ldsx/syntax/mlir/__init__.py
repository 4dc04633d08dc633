"""Reading MLIR."""
