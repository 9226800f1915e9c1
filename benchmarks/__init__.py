"""Benchmarks: each module prints ratios to a baseline measured in the same run."""
