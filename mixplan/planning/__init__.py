"""Budget plans from fitted models."""
