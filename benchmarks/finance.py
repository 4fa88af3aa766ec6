"""ROI by period, and why the KPI moved, against the simulator's truth."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import mixplan
from benchmarks.accuracy import FRESH
from benchmarks.common import main, settings, show
from benchmarks.scoring import NOTHING
from mixplan.finance.due_to import Comparison, due_to
from mixplan.periods import PERIOD_TYPES, period_of
from mixplan.simulator import WARM_UP, World, simulate, varied_recipe
from mixplan.simulator.channel import Channel

A_YEAR = {"month": 12, "quarter": 4, "year": 1}


def true_credit(channel: Channel) -> np.ndarray:
    """[week]: what each week's spend brought within the file. What came from before it is shared in proportion."""
    response, carried = channel.response(channel.spend), lfilter(channel.kernel, 1, channel.spend)[WARM_UP:]
    rate = np.divide(response, carried, out=np.zeros_like(response), where=carried > 0)
    credit = channel.spend[WARM_UP:] * lfilter(channel.kernel, 1, rate[::-1])[::-1]
    return credit * response.sum() / (credit.sum() or 1)


def held_truths(world: World, model: mixplan.Model) -> pd.DataFrame:
    """answer, is_held: whether each 90% interval holds its truth."""
    weeks, rows = pd.DatetimeIndex(world.frame["DATE"]), []
    credit = pd.DataFrame({name: true_credit(channel) for name, channel in world.channels.items()})
    effects = pd.DataFrame({name: one.response(one.spend) for name, one in world.channels.items()} | world.context)
    effects["price_B"] -= effects["price_B"].mean()  # which is where the model counts it from
    for by in PERIOD_TYPES:
        periods = period_of(weeks, by, 1)
        roi = model.roi(by=by).dropna(subset="roi").set_index(["period", "channel"])
        truth = credit.groupby(periods).sum().stack().reindex(roi.index) / roi["spend"]
        rows += [
            (f"ROI by {by}", held) for held in (roi["roi_low"] <= truth.clip(NOTHING)) & (truth <= roi["roi_high"])
        ]

        totals = effects.groupby(periods).sum()
        if len(totals) < 2 + A_YEAR[by]:
            continue
        later, earlier = totals.index[[-2, -2 - A_YEAR[by]]]
        changes = due_to(model, [Comparison(later, earlier)])
        whole = changes.by(changes.keys[["kind", "component"]]).interval("change").set_index("component")
        for name, change in (totals.loc[later] - totals.loc[earlier]).items():
            if change and name in whole.index:
                found = whole.loc[name]
                rows.append((f"Change due to {found['kind']}", found["change_low"] <= change <= found["change_high"]))
    return pd.DataFrame(rows, columns=["answer", "is_held"])


def _of_world(seed: int) -> pd.DataFrame:
    world = simulate(seed, varied_recipe(seed))
    return held_truths(world, mixplan.fit(settings(world.data_settings()), world.frame, accept_data=True))


def coverage() -> None:
    with ProcessPoolExecutor() as pool:
        held = pd.concat(pool.map(_of_world, seeds := FRESH[:44])).groupby("answer")["is_held"]
    show(
        f"How often the 90% interval holds the truth in {len(seeds)} worlds",
        held.agg(["size", "mean"]).reset_index().to_dict("records"),
    )


if __name__ == "__main__":
    main(coverage)
