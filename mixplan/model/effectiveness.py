"""How well each paid channel has worked over time: what the same exposure would have brought in each week."""

import numpy as np
import pandas as pd

from mixplan.model.effects import drift
from mixplan.model.fitted import Model, interval

DRAWS = 1000
SHORTEST_CHANGE = 26  # weeks. The data cannot date a change more finely
FURTHEST = 1e6  # a factor that only a model which is about to be rejected reaches
CLEAR_CHANCE, CLEAR_CHANGE = 0.95, 0.15


def by_week(model: Model) -> pd.DataFrame:
    """channel, week, effectiveness and its interval, from a channel's first week of spend. Its mean there is one."""
    frames = [
        pd.DataFrame({"channel": name, "week": weeks, **interval("effectiveness", draws / draws.mean(0))})
        for name, (weeks, draws) in _over_todays(model).items()
    ]
    columns = ["channel", "week", "effectiveness", "effectiveness_low", "effectiveness_high"]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=columns)


def changes(model: Model) -> pd.DataFrame:
    """The channels that have clearly got better or worse, each against the week from which that is clearest."""
    rows = []
    for name, (weeks, draws) in _over_todays(model).items():
        growth = -np.log(draws[:-SHORTEST_CHANGE])
        if not len(growth):
            continue
        since = np.argmax(np.abs(growth.mean(1)) / growth.std(1))
        low, middle, high = np.expm1(np.quantile(growth[since], [1 - CLEAR_CHANCE, 0.5, CLEAR_CHANCE]))
        if low * high > 0 and abs(middle) >= CLEAR_CHANGE:
            rows.append((name, "better" if middle > 0 else "worse", weeks[since], middle, low, high))
    ends = [f"effectiveness_change{end}" for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["channel", "direction", "since", *ends])


def _over_todays(model: Model) -> dict[str, tuple[pd.DatetimeIndex, np.ndarray]]:
    """Each channel's weeks, and its draws [week, draw]. A model that was fitted without drift has none."""
    if "drift" not in model.media.parameters:
        return {}
    history, draws = model.history, drift.effectiveness(model.media.select(draws=slice(DRAWS)), model.inputs).numpy()
    draws = draws.clip(1 / FURTHEST, FURTHEST)
    return {
        name: (history.weeks[has_begun], draws[line].T[has_begun])
        for line, (name, has_begun) in enumerate(zip(history.paid, history.spend.cumsum(1) > 0, strict=True))
        if has_begun.any()
    }
