"""Which loads may be in flight in machine code, on every path, and who uses their registers."""
