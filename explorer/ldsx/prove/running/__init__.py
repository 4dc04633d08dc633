"""Running a kernel on symbols: its paths, its loops, and what each did to LDS."""
