"""Facts about chips: limits, banks, counters and code objects."""
