"""Markovia beside its peers. Run `python -m benchmarks.grid`, `.latency` or `.optima`."""
