"""From one market's history to a fitted model."""
