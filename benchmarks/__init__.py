"""Speed against other solvers. Not installed; run `python -m benchmarks` in a checkout."""
