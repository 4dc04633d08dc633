"""Steps that a pass log holds."""
