"""Tests of some regions against the rest: false alarms, power, the peer, size, and what one test teaches the model."""

import json
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

import mixplan
from benchmarks.accuracy import FRESH
from benchmarks.common import MIXPLAN, main, measured, peer, project, reference, settings, show, timed
from benchmarks.demand import CHASING, SEARCH
from mixplan.simulator import WARM_UP, simulate
from mixplan.simulator.regional import split_into_regions

GEOX = {"date": "date", "region": "location", "kpi": "conversions"}
TREATED = [5, 25, 27, 28, 36, 44, 55, 61, 68, 73, 75, 108, 110, 111, 115, 118, 122, 127, 144, 151, 166, 172, 189, 193]
TREATED += [196, 197, 198]
SIMULATED = {"date": "date", "region": "region", "kpi": "kpi"}


def before_the_test() -> pd.DataFrame:
    return pd.read_csv(reference("data/geox_holdback.csv"), parse_dates=["date"]).query("date < '2020-04-01'")


def meridians() -> pd.DataFrame:
    frame = pd.read_csv(reference("data/meridian_geo.csv"), parse_dates=["time"])
    return frame.rename(columns={"time": "date", "geo": "location"})[list(GEOX.values())]


def is_false_alarm(frame: pd.DataFrame, seed: int, earliest: int, lengths: tuple[int, int]) -> bool:
    """In random regions and dates, in which nothing was done."""
    random, dates, regions = np.random.default_rng(seed), np.sort(frame["date"].unique()), frame["location"].unique()
    length = random.integers(*lengths)
    first = random.integers(earliest, len(dates) - length + 1)
    treated = random.choice(regions, max(round(random.uniform(0.1, 0.4) * len(regions)), 1), replace=False)
    days = {"start": pd.Timestamp(dates[first]).date(), "end": pd.Timestamp(dates[first + length - 1]).date()}
    found = mixplan.analyse_test(frame, **GEOX, treated=treated, **days)
    return not found.lift_low <= 0 <= found.lift_high


def false_alarms(tests: int = 200) -> None:
    rows = []
    with ProcessPoolExecutor() as pool:
        for name, frame, *spans in (("GeoX", before_the_test(), 42, (14, 31)), ("Meridian", meridians(), 26, (4, 13))):
            alarms = pool.map(
                is_false_alarm,
                [frame] * tests,
                range(1000, 1000 + tests),
                *([span] * tests for span in spans),
                chunksize=25,
            )
            rows.append({"Data": name, "Interval excludes zero": np.mean([*alarms])})
    show(f"{tests} tests that never ran", rows)


def planted(frame: pd.DataFrame, start: pd.Timestamp, days: int, columns: dict[str, str]) -> dict[str, Any]:
    """Design on the dates before `start`, plant the lift that the design promises to find, and analyse."""
    design = mixplan.design_test(frame[frame["date"] < start], **columns, days=days)
    end = start + pd.Timedelta(days=design.days - 1)
    is_treated = frame[columns["region"]].astype("str").isin(design.treated) & frame["date"].between(start, end)
    lift = frame[columns["kpi"]].where(is_treated, 0) * design.detectable_lift
    lifted = frame.assign(**{columns["kpi"]: frame[columns["kpi"]] + lift})
    found = mixplan.analyse_test(lifted, **columns, treated=design.treated, start=start.date(), end=end.date())
    return {
        "Found": found.lift_low > 0,
        "Estimate over truth": found.lift / lift.sum(),
        "Detectable": design.detectable_lift,
    }


def _planted_in(data: str, seed: int) -> dict[str, Any]:
    random = np.random.default_rng(seed)
    if data == "Meridian":
        frame = meridians()
        return planted(frame, frame["date"].min() + pd.Timedelta(weeks=random.integers(40, 148)), 56, GEOX)
    frame = before_the_test()
    frame = frame[frame["location"].isin(random.choice(frame["location"].unique(), 60, replace=False))]
    return planted(frame, pd.Timestamp("2020-03-01") + pd.Timedelta(days=random.integers(11)), 21, GEOX)


def power(tests: int = 100) -> None:
    with ProcessPoolExecutor() as pool:
        rows = [
            {"Data": data, **pd.DataFrame(pool.map(_planted_in, [data] * tests, range(1000, 1000 + tests))).mean()}
            for data in ("GeoX", "Meridian")
        ]
    show(f"{tests} planted lifts, each as large as the design can find with a chance of 80%", rows)


def beside_geox() -> None:
    """Each tool designs on January and February, and then reads March, in which nothing was done."""
    path = reference("data/geox_holdback.csv")
    theirs, frame, calm = peer("geox", path, json.dumps(TREATED)), pd.read_csv(path), before_the_test()
    april = {"treated": TREATED, "start": "2020-04-01", "end": "2020-04-30", "exclude": [105], "spend": "spend"}
    found, analysis = timed(lambda: mixplan.analyse_test(frame, **GEOX, **april))
    whole, design = timed(lambda: mixplan.design_test(calm, **GEOX, days=30))
    errors = []
    for first_day in theirs["held_out"]:
        start = pd.Timestamp(first_day)
        days = {"start": start.date(), "end": (start + pd.Timedelta(days=theirs["days"] - 1)).date()}
        treated = mixplan.design_test(calm[calm["date"] < start], **GEOX, days=theirs["days"]).treated
        errors.append(mixplan.analyse_test(calm, **GEOX, treated=treated, **days).relative_lift)
    ours = {"lift": found.lift, "low": found.lift_low, "high": found.lift_high, "detectable": whole.detectable_lift}
    ours |= {"errors": errors, "analysis": analysis, "design": design}
    rows = [
        {"Tool": tool, **{key: result[key] for key in ours if key != "errors"}}
        | {"held-out error": np.sqrt(np.mean(np.square(result["errors"])))}
        for tool, result in {"mixplan": ours, "Meridian GeoX": theirs}.items()
    ]
    show("The test of April 2020, and designs on the days before it", rows)


def size() -> None:
    days = pd.Series(1e7 * np.random.default_rng(0).lognormal(0, 0.05, 730), pd.date_range("2024-01-01", periods=730))
    path = project(split_into_regions(days, 1000, seed=0), {}).with_name("weekly.csv")
    table = [str(path), "--date", "date", "--region", "region", "--kpi", "kpi"]
    test = [
        "--treated",
        ",".join(f"region{number}" for number in range(300)),
        "--start",
        "2025-12-01",
        "--end",
        "2025-12-28",
    ]
    rows = []
    for command, options in (("design", []), ("analyse", test)):
        _, seconds, memory = measured([MIXPLAN, "test", command, *table, *options], path.parent)
        rows.append({"Command": command, "Seconds": seconds, "Peak MB": memory})
    show("1,000 regions by two years of days", rows)


def tested_world(seed: int, wanted: str) -> dict[str, float]:
    """Search's ROI error before and after a test that is designed on the first 140 weeks, and run in the next."""
    world, first = simulate(seed, CHASING), 140
    frame, search, roles = world.frame, world.channels[SEARCH], settings(world.data_settings())
    regional = split_into_regions(frame.set_index("DATE")["revenue"], 60, seed)
    design = mixplan.design_test(regional[regional["date"] < frame["DATE"][first]], **SIMULATED, days=56)
    choices = mixplan.fit(roles, frame.head(first), accept_data=True).size_test(design, SEARCH)
    choice = choices.query(wanted).iloc[0]

    weeks, changed = slice(first, first + choice["weeks"]), search.spend.copy()
    changed[WARM_UP:][weeks] *= 1 + choice["change"]
    lift = pd.Series(design.share * (search.response(changed) - search.response(search.spend)), frame["DATE"])
    added = design.share * (changed - search.spend)[WARM_UP:]
    is_treated = regional["region"].isin(design.treated)
    part = regional["kpi"].where(is_treated, 0) / regional["kpi"].where(is_treated, 0).groupby(
        regional["date"]
    ).transform("sum")
    regional["kpi"] += part * regional["date"].map(lift)
    start, end, until = (
        (frame["DATE"][first] + pd.Timedelta(weeks=n, days=-1 if n else 0)).date()
        for n in (0, choice["weeks"], choice["weeks"] + choice["weeks_after"])
    )
    found = mixplan.analyse_test(regional, **SIMULATED, treated=design.treated, start=start, end=until)
    test = {"channel": SEARCH, "start": start, "end": end, "measured_until": until, "spend_change": added.sum()}
    test |= {"lift": found.lift, "standard_error": found.standard_error, "share": found.share, "exclude_weeks": True}

    as_run = frame.assign(revenue=frame["revenue"] + lift.to_numpy(), **{SEARCH: frame[SEARCH] + added})
    truth = (search.total() + lift.sum()) / as_run[SEARCH].sum()
    models = {"Before": roles, "After": settings(world.data_settings(), experiments=[test])}
    roi = {
        when: mixplan.fit(chosen, as_run, accept_data=True).roi().set_index("channel")["roi"]
        for when, chosen in models.items()
    }
    return {when: abs(found[SEARCH] / truth - 1) for when, found in roi.items()}


def learning(seeds: range = FRESH[:12]) -> None:
    rows = []
    with ProcessPoolExecutor() as pool:
        for name, wanted in {
            "The first choice": "weeks > 0",
            "The longest holdout": "weeks == 8 and change == -1",
        }.items():
            errors = pd.DataFrame(pool.map(tested_world, seeds, [wanted] * len(seeds)))
            rows.append({"Test": name, **errors.mean().add_suffix(", mean"), **errors.median().add_suffix(", median")})
    show(f"Search's ROI error in {len(seeds)} worlds in which it follows demand", rows)


if __name__ == "__main__":
    main(false_alarms, power, beside_geox, size, learning)
