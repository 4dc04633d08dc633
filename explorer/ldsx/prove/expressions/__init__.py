"""Symbolic integers and conditions, and the solver that answers questions about them."""
