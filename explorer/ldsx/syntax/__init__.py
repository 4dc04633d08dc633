"""Text to ops, types and positions."""
