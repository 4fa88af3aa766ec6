"""National channels: one amount buys every market, so it is counted once and split by the markets' sizes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mixplan.history import YEAR
from mixplan.schemas.problems import InputError, Problem
from mixplan.schemas.settings import Settings
from mixplan.words import listed

ROUNDING = 1e-3  # amounts that differ by no more than this share are one amount
MOSTLY = 0.9  # of the weeks with spend
TELLING_WEEKS = 8  # with spend; in fewer, two markets could be equal by chance


def market_sizes(frames: Mapping[str, pd.DataFrame], settings: Settings) -> pd.Series:
    """Population, or else KPI, over each market's first year, so that a new week does not change the past's split."""
    name = settings.data.population or settings.data.kpi
    sizes = pd.Series({market: frame[name].dropna().head(YEAR).abs().mean() for market, frame in frames.items()})
    if len(unknown := sizes.index[~(np.isfinite(sizes) & (sizes > 0))]):
        found = f"no size for market {listed(unknown)}, by which to split national spend"
        raise InputError.of([Problem(f"column {name!r}", found, "Fill it in, or use `data.ignore_markets`.")])
    return sizes


def split_national(amounts: pd.DataFrame, name: str, sizes: pd.Series, first_weeks: pd.Series) -> pd.DataFrame:
    """[week, market] as delivered -> each market's part.

    The nation's amount may stand on every market's row or on one. Amounts that differ by market are split already.
    """
    is_shared, is_repeated = _shared_and_repeated(amounts)
    if is_repeated.sum() < is_shared.sum() / 2:
        return amounts
    if len(odd := amounts.index[is_shared & ~is_repeated]):
        found = f"it is national, but its markets' rows differ in week {listed(odd)}"
        raise InputError.of([Problem(f"column {name!r}", found, "Give each of them the nation's amount.")])
    nation = amounts.max(axis=1).mask(amounts.min(axis=1) < 0, amounts.min(axis=1))
    has_begun = amounts.index.to_numpy()[:, None] >= first_weeks[sizes.index].to_numpy()
    weights = pd.DataFrame(np.where(has_begun, sizes, 0), amounts.index, sizes.index)
    return weights.mul(nation / weights.sum(axis=1), axis=0)


def repeated_amounts(frames: Mapping[str, pd.DataFrame], settings: Settings) -> list[Problem]:
    """A national amount on each region's row would count once for every region."""
    problems = []
    for name in settings.data.paid if len(frames) > 1 else ():
        amounts = pd.DataFrame({market: frame[name] for market, frame in frames.items()})
        is_shared, is_repeated = _shared_and_repeated(amounts)
        declared = settings.channel(name).national
        # A few equal weeks among unequal ones are chance. If they are all that there is, they are not.
        needed = max(MOSTLY * is_shared.sum(), min(TELLING_WEEKS, amounts.gt(0).any(axis=1).sum()), 1)
        if declared is None and (is_repeated.sum() >= needed or _has_twins(amounts)):
            remedy = (
                f"If it is one national amount, set `national = true` under [channels.{name}]. "
                "If each market really spent that much, set `national = false`."
            )
            problems.append(Problem(f"column {name!r}", "several markets have the same amount week after week", remedy))
        elif declared and is_repeated.sum() >= TELLING_WEEKS and not is_repeated[is_shared].iloc[-1]:
            found = f"its stored weeks up to {amounts.index[is_repeated][-1]:%Y-%m-%d} repeat the national amount"
            problems.append(Problem(f"column {name!r}", found, "Deliver the whole history once, so that it is split."))
    return problems


def _shared_and_repeated(amounts: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """By week: whether several markets have spend, and whether it is the same in all of them."""
    spent = amounts.where(amounts > 0)
    is_shared = spent.count(axis=1) > 1
    return is_shared, is_shared & (spent.max(axis=1) <= spent.min(axis=1) * (1 + ROUNDING))


def _has_twins(amounts: pd.DataFrame) -> bool:
    """As the regions of one country have, in a project with several countries."""
    varied = amounts.loc[:, amounts.nunique() > TELLING_WEEKS]
    return bool(pd.Series([column.to_numpy().tobytes() for _, column in varied.items()]).duplicated().any())
