"""Following unwritten data through a second run, to see whether it leaves the kernel.

Correct kernels read padding and then discard it: by a select, a guard, a mask or an extract.
"""
