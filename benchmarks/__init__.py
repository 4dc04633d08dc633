"""Speed and memory, measured beside the peers. `python -m benchmarks` runs them all."""
