"""Asynchronous engines and inline assembly, as lists of steps. Imported only where one is met."""
