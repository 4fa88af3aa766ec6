"""The stages of a run, free of Prefect. Each takes values, and returns what became of every market."""
