"""Driving real compilers, which run only in child processes, and preparing their input."""
