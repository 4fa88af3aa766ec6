"""Draw from a posterior, and say whether the draws can be trusted. Nothing here knows of marketing."""
