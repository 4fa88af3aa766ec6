"""The Ridge engine: shapes searched by Optuna, a bounded ridge regression, and intervals from resamples."""
