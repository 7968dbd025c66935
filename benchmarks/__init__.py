"""Side-by-side measurements. `python -m benchmarks` prints the speed table."""
