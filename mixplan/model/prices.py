"""What a unit of each paid channel's exposure costs. Without a column of exposure, the unit is today's money."""

import numpy as np
from scipy.ndimage import convolve1d

from mixplan.history import YEAR, History

SMOOTHING = (1, 2, 3, 2, 1)  # over the weeks around each, since one week's price is mostly luck
SEASON_LIMIT = 3.0  # the factor by which a season may move a price


def prices(history: History, weeks: int) -> np.ndarray:
    """[paid channel, week], from the history's first. After it, the calendar decides, or else last year's season."""
    multiples, ahead = np.ones((len(history.paid), weeks)), max(weeks - len(history.weeks), 0)
    if ahead:
        seasons = np.array([np.resize(_season(history, name), ahead) for name in history.paid])
        stated = history.coming.costs.reindex(index=history.next_weeks(ahead), columns=history.paid).to_numpy(float).T
        multiples[:, -ahead:] = np.where(np.isnan(stated), seasons, stated)
    return np.array([*map(history.todays_price, history.paid)])[:, None] * multiples


def _season(history: History, channel: str) -> np.ndarray:
    """[week of the last year]: its price over that year's. A rise on the year before is no season, so it is removed."""
    column = history.settings.channel(channel).modelled
    if not column or len(history.weeks) < YEAR:
        return np.ones(YEAR)
    both = history.frame[[channel, column]]
    spend, bought = both.where(both.gt(0).all(axis=1), 0, axis=0).to_numpy(float).T
    last, earlier = slice(-YEAR, None), slice(-2 * YEAR, -YEAR)
    if not spend[last].any():
        return np.ones(YEAR)
    price, paid = spend[last].sum() / bought[last].sum(), spend[last]
    if len(spend) >= 2 * YEAR and spend[earlier].any():
        growth = price / (spend[earlier].sum() / bought[earlier].sum())
        paid = paid / growth ** (np.arange(YEAR) / YEAR)
    near_paid, near_bought = (convolve1d(values, SMOOTHING, mode="wrap") for values in (paid, bought[last]))
    mean = paid.sum() / bought[last].sum()
    season = np.divide(near_paid / mean, near_bought, out=np.ones(YEAR), where=near_bought > 0)
    return season.clip(1 / SEASON_LIMIT, SEASON_LIMIT)
