"""Discover how long spend goes on working, without assuming the shape."""
