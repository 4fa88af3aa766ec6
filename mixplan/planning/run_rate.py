"""Forecast each channel's spend if the business goes on as it is. Spend is in money, by week, oldest first.

Continuous and intermittent series need different methods, so each channel first gets a `Regime` from its runs of
active and inactive weeks.
"""

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d
from scipy.signal import lfilter

from mixplan.history import ALWAYS_ON, QUARTER, YEAR

MIN_ACTIVE_SHARE = 0.01  # of the mean week with spend. Less is a late charge or a forgotten campaign
MIN_CONTINUOUS_SHARE = 0.8  # of the last year's weeks since the launch, in which a continuous channel is active
RUN_TOLERANCE, RUN_SLACK_WEEKS = 1.5, 2  # a run may be this many times a recurring one, plus these weeks
MIN_RECURRING_PAUSES = 3  # in two years, which show that a channel is bought in flights
SEASONAL_CORRELATIONS = (0.55, 0.8)  # between two years' spend, over which flights go from irregular to seasonal
SMOOTHING_WEEKS = 5  # by which a seasonal flight may shift between years
MAX_WEEK_RATIO = 1.25  # of a flight's week to the largest week observed
MAX_GROWTH = 2.0  # factor a year, in either direction
MAX_SEASONAL_RATIO = 5.0  # of a week to the level, in either direction
MEMORY_WEEKS = (3, 10, 40)  # time constants of the candidates' exponential smoothing
# Weights before any error is known: of each memory in each quarter ahead, and of the flat and the two seasonal shapes.
MEMORY_PRIORS, SHAPE_PRIOR = ((4, 2, 1), (1, 1, 1), (1, 2, 4), (1, 2, 4)), (2, 1, 1)
ERROR_MEMORY_WEEKS, ERROR_EXPONENT, MIN_ERROR = 2 * YEAR, 4, 0.01  # of the weights of the forecast combination


class Regime(Enum):
    STOPPED = auto()
    CONTINUOUS = auto()
    FLIGHTED = auto()


@dataclass(frozen=True, eq=False)
class SpendPattern:
    """How one channel has been bought."""

    spend: np.ndarray  # [week]
    regime: Regime
    is_observed: np.ndarray  # [week]: false before the launch and in outages, which say nothing of the rate
    seasonality: float  # from 0 to 1: how far its spend repeats that of the year before

    @property
    def has_regular_timing(self) -> bool:
        """Whether its weeks follow the calendar, and are not a free choice of flights."""
        return self.regime == Regime.CONTINUOUS or (self.regime == Regime.FLIGHTED and self.seasonality > 0.5)


def classify_spend(spend: np.ndarray) -> SpendPattern:
    """A current run far longer than those that recur marks a new regime, unless the channel's season explains it."""
    if not (last_year := spend[-YEAR:]).any():
        return SpendPattern(spend, Regime.STOPPED, spend > 0, 0.0)
    is_active = spend > MIN_ACTIVE_SHARE * last_year[last_year > 0].mean()
    starts = np.flatnonzero(np.diff(is_active, prepend=False))
    lengths, states = np.diff(starts, append=len(spend)), is_active[starts]
    is_recent = (starts + lengths > len(spend) - 2 * YEAR) & (starts < starts[-1])
    max_lengths = {state: _get_max_run(lengths[is_recent & (states == state)]) for state in (False, True)}
    if np.count_nonzero(is_recent & ~states) >= MIN_RECURRING_PAUSES:  # then one long flight changes nothing
        max_lengths[True] = max(max_lengths[True], ALWAYS_ON)
    seasonality, current = (
        _estimate_seasonality(spend[max(starts[0] - QUARTER, 0) :]),
        np.arange(starts[-1], len(spend)),
    )
    if seasonality:
        current = current[(current < YEAR) | (is_active[current - YEAR] != is_active[-1])]
    is_new_regime = len(current) > max_lengths[is_active[-1]]
    is_intermittent = is_active[starts[0] :][-YEAR:].mean() < MIN_CONTINUOUS_SHARE
    is_observed = np.arange(len(spend)) >= starts[0]
    if is_new_regime and not is_active[-1]:
        return SpendPattern(spend, Regime.STOPPED, is_observed, seasonality)
    if is_intermittent and not is_new_regime:
        return SpendPattern(spend, Regime.FLIGHTED, is_observed, seasonality)
    is_observed[starts[0] :] = np.repeat(states | (lengths <= max_lengths[False]), lengths)
    return SpendPattern(spend, Regime.CONTINUOUS, is_observed, seasonality)


def _get_max_run(lengths: np.ndarray) -> float:
    """From the second longest completed run, since a length seen once does not recur. A quarter gets no tolerance."""
    recurring = np.sort(np.append(lengths, [0, 0]))[-2]
    return min(RUN_TOLERANCE * recurring + RUN_SLACK_WEEKS, max(recurring + RUN_SLACK_WEEKS, QUARTER - 1))


def _estimate_seasonality(spend: np.ndarray) -> float:
    """From the concordance correlation (Lin, 1989) of up to two years of smoothed spend with that a year earlier.

    Unlike Pearson's, it is low for a channel that is being phased out, whatever the shape of its weeks.
    """
    smoothed = uniform_filter1d(np.sqrt(spend), SMOOTHING_WEEKS).round(9)
    later, earlier = smoothed[YEAR:][-2 * YEAR :], smoothed[:-YEAR][-2 * YEAR :]
    if len(later) < SMOOTHING_WEEKS or not (np.ptp(later) and np.ptp(earlier)):
        return 0.0
    spread = later.var() + earlier.var() + (later.mean() - earlier.mean()) ** 2
    return float(np.interp(1 - np.mean((later - earlier) ** 2) / spread, SEASONAL_CORRELATIONS, (0, 1)))


def forecast_spend(pattern: SpendPattern, total: np.ndarray, lead: int, weeks: int) -> np.ndarray:
    """[week], for the weeks that begin `lead` weeks after the data. `total` is the past spend of all channels."""
    if pattern.regime == Regime.STOPPED or not weeks:
        return np.zeros(weeks)
    if pattern.regime == Regime.CONTINUOUS:
        return np.resize(_combine_forecasts(pattern, total), lead + weeks)[lead:]
    return _continue_flights(pattern, total, lead, weeks)


def _combine_forecasts(pattern: SpendPattern, total: np.ndarray) -> np.ndarray:
    """[week of the next year]: a geometric mean weighted by inverse past error (Bates and Granger, 1969).

    Each candidate is an exponentially smoothed level. It stays flat, or it moves as the channel or all channels moved
    from that level a year earlier, which carries both season and growth. Each quarter ahead has its own weights,
    since a channel that reverts to its mean needs a longer memory further ahead.
    """
    spend, is_observed = pattern.spend, pattern.is_observed
    candidates = []  # each [origin, week ahead]
    for memory in MEMORY_WEEKS:
        level = _smooth_level(spend, is_observed, memory)[:, None]
        candidates.append(np.broadcast_to(level, (len(spend), YEAR)))
        for series, is_known in ((spend, is_observed), (total, total > 0)):
            candidates.append(level * _get_last_years_ratios(series, is_known, memory))
    horizons = range(QUARTER, YEAR + 1, QUARTER)
    prior = np.column_stack([np.outer(by_memory, SHAPE_PRIOR).ravel() for by_memory in MEMORY_PRIORS])
    weights = prior * np.array([_score_candidates(candidates, pattern, end) for end in horizons]).T ** -ERROR_EXPONENT
    weekly_weights = [np.interp(np.arange(1, YEAR + 1), horizons, row) for row in weights / weights.sum(0)]
    return np.exp(np.sum(weekly_weights * np.log([candidate[-1] for candidate in candidates]), 0))


def _score_candidates(candidates: list[np.ndarray], pattern: SpendPattern, horizon: int) -> np.ndarray:
    """[candidate]: its mean relative error in the quarter that ends `horizon` weeks after each earlier week."""
    origin_count, first = len(pattern.spend) - horizon, horizon - QUARTER
    if origin_count < 1:
        return np.full(len(candidates), MIN_ERROR)
    forecasts = np.array([candidate[:origin_count, first:horizon].mean(1) for candidate in candidates])
    actual, is_known = (
        sliding_window_view(by_week[first + 1 :], QUARTER) for by_week in (pattern.spend, pattern.is_observed)
    )
    discount = np.exp(-np.arange(origin_count)[::-1] / ERROR_MEMORY_WEEKS)
    discount *= pattern.is_observed[:origin_count] & is_known.all(1)
    if origin_count > YEAR + 2 * QUARTER:  # from earlier origins, the seasonal candidates equal the flat ones
        discount[: YEAR + QUARTER] = 0
    scale = (actual.mean(1) + forecasts.mean(0)).clip(np.finfo(float).tiny)
    return np.abs(forecasts - actual.mean(1)) / scale @ discount / max(discount.sum(), QUARTER) + MIN_ERROR


def _smooth_level(spend: np.ndarray, is_observed: np.ndarray, memory: int) -> np.ndarray:
    """[week]: the exponentially weighted mean of the observed weeks so far."""
    amounts, counts = lfilter([1], [1, 1 / memory - 1], [spend * is_observed, is_observed])
    return np.divide(amounts, counts, out=np.zeros(len(spend)), where=counts > 0)


def _get_last_years_ratios(spend: np.ndarray, is_observed: np.ndarray, memory: int) -> np.ndarray:
    """[origin, week ahead]: a year before each origin, the following weeks over the level. One where not observed."""
    ratios = np.ones((len(spend), YEAR))
    if len(spend) > YEAR:
        # Just after a launch, growth is a ramp-up that does not recur.
        level = (_smooth_level(spend, is_observed, memory) * (is_observed.cumsum() > QUARTER) * is_observed)[
            :-YEAR, None
        ]
        following, is_known = (sliding_window_view(values[1:], YEAR) for values in (spend, is_observed))
        np.divide(following, level, out=ratios[YEAR:], where=is_known & (level > 0) & (following > 0))
    return ratios.clip(1 / MAX_SEASONAL_RATIO, MAX_SEASONAL_RATIO)


def _continue_flights(pattern: SpendPattern, total: np.ndarray, lead: int, weeks: int) -> np.ndarray:
    """Seasonal flights repeat. Irregular ones keep the last year's mean, so that no single flight moves the total."""
    spend = pattern.spend[pattern.is_observed]
    growth, years_ahead = _estimate_growth(pattern.spend, total), (np.arange(lead, lead + weeks) + 0.5) / YEAR
    mean_age = min(len(spend), YEAR) / YEAR / 2
    amount = (spend[-YEAR:].mean() * growth ** (mean_age + years_ahead.clip(max=1))).sum()
    last_year = np.resize(pattern.spend[-YEAR:], lead + weeks)[lead:]
    timings = [last_year] if len(spend) >= YEAR else []
    timings += [spend[end - weeks : end] for end in range(len(spend), weeks - 1, -1)]
    max_week = MAX_WEEK_RATIO * spend.max() * max(growth, 1)
    usable = (timing for timing in timings if timing.any() and amount * timing.max() <= max_week * timing.sum())
    timing = next(usable, np.resize(spend, weeks) if len(spend) < weeks else np.ones(weeks))
    irregular = amount * timing / timing.sum()
    return pattern.seasonality * growth * last_year + (1 - pattern.seasonality) * irregular


def _estimate_growth(spend: np.ndarray, total: np.ndarray) -> float:
    """The yearly factor that both the channel and the whole business show, as under inflation. Otherwise one."""
    rates = []
    for series in (spend, total):
        later, earlier = series[YEAR:][-YEAR:].sum(), series[:-YEAR][-YEAR:].sum()
        rates.append(later / earlier if later and earlier and len(series) >= 1.5 * YEAR else 1.0)
    return float(np.median([*rates, 1]).clip(1 / MAX_GROWTH, MAX_GROWTH))
