"""The private working database, and the snapshot of it that is published."""
