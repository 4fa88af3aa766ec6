"""The KPI without media: trend, season, holidays and context, and the noise around the whole."""
