"""From a file's bytes to typed columns. Nothing here knows what a column is for."""
