"""The lane evaluator, and what each op means."""
