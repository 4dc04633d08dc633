"""Value numbering across threads: which threads store equal values, whatever the inputs.

Each value gets a number for each thread, which is a hash of the expression that computes it. Ids
and constants count by their values; arguments, workgroup ids and loop counters are symbols; a load
counts by its address. No sample is used and no loop is unrolled, so threads whose numbers are equal
hold equal values in every run. Numbers that differ say nothing.
"""
