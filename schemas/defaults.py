"""Defaults that settings, commands and forms share. This file imports nothing, so that --help answers at once."""

PLAN_WEEKS = 13
MIN_SHARE, MAX_SHARE = 0.7, 1.3  # of a channel's reference spend
BACKTEST_FOLDS, BACKTEST_WEEKS = 4, 13
Z90 = 1.6448536  # half the width of a 90% interval, in standard deviations
