"""Writes the sample project's data and truth to a folder."""

import json
import sys
from pathlib import Path

import numpy as np

from mixplan.simulator.channel import Channel, spend_pattern
from mixplan.simulator.recipe import WARM_UP, Recipe
from mixplan.simulator.world import simulate


def write_sample(folder: Path) -> None:
    """The sample project: a simulated business with an organic newsletter added."""
    world = simulate(3, Recipe(weeks=208, useless=0, noise=0.025, country="DE", start="2022-12-26"))
    random = np.random.default_rng(0)
    sent = (20_000 * spend_pattern(random, np.zeros(208 + WARM_UP), always_on=True)).round()
    newsletter = Channel.drawn(random, sent).with_roi(1.5)
    frame = world.frame.assign(newsletter=sent[WARM_UP:].astype(int))
    frame["revenue"] = (frame["revenue"] + newsletter.response(sent)).round(2)
    frame.to_csv(folder / "weekly.csv", index=False)
    (folder / "truth.json").write_text(json.dumps(world.truth(), indent=1) + "\n")


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]))
