"""Measurements that the docs quote. `python -m benchmarks` times everything; the rest run by name."""
