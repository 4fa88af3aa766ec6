"""Count every amount of spend once, and in the week and market in which it ran."""
