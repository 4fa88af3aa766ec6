"""Published tables as sentences, charts, a page and exports."""
