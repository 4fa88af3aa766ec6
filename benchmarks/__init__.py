"""Measurements. Each module prints the table that docs/benchmarks.md holds."""
