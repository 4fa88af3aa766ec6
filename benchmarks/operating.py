"""A project over time and at size: stability, years of runs, many markets, and every interface."""

import re
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

import mixplan
from benchmarks.common import HERE, MIXPLAN, main, markets, measured, project, settings, show, timed
from benchmarks.speed import robyn, simulated
from mixplan.deployments.server import prefect_server
from mixplan.history import History
from mixplan.ingest.intake import Consent
from mixplan.pipeline import load, model
from mixplan.pipeline.each import in_turn
from mixplan.pipeline.finance import write_books
from mixplan.pipeline.plan import Planning
from mixplan.pipeline.publish import publish_outcomes
from mixplan.pipeline.run import Progress, Run, open_run
from mixplan.project import Project
from mixplan.schemas.outcomes import Outcome, Outcomes, Status
from mixplan.schemas.problems import ALL
from mixplan.schemas.tables import RESULTS, TABLES, TOTALLED, VIEWS
from mixplan.simulator import simulate, varied_recipe


def _refit(frame: pd.DataFrame, roles: dict, weeks: int) -> tuple[np.ndarray, str]:
    fitted = mixplan.fit(settings(roles), frame.head(weeks), accept_data=True)
    roi, spend = fitted.roi(), mixplan.optimize(fitted).spend.sum(1)
    return np.array([roi["roi"], roi["spend"] / roi["spend"].sum(), spend / spend.sum()]), mixplan.judge(fitted).verdict


def replay() -> None:
    rows, other = [], simulate(7000, varied_recipe(7000))
    sample_roles = tomllib.loads((HERE.parent / "data/mixplan.toml").read_text())["data"]
    sample = pd.read_csv(HERE.parent / "data" / sample_roles.pop("path"), keep_default_na=False), sample_roles
    files = {"Robyn": robyn(), "The sample": sample, "Simulated": (other.frame, other.data_settings())}
    for name, (frame, roles) in files.items():
        with ProcessPoolExecutor() as pool:
            weeks = range(len(frame) - 26, len(frame) + 1)
            figures, verdicts = zip(*pool.map(partial(_refit, frame, roles), weeks), strict=True)
        roi, weight, split = np.stack(figures, 1)
        moves = {
            "ROI": (np.abs(roi[1:] / roi[:-1] - 1) * weight[1:]).sum(1),
            "Plan": np.abs(np.diff(split, axis=0)).sum(1) / 2,
        }
        row = {f"{what}, {how.__name__} %": 100 * how(moves[what]) for what in moves for how in (np.median, np.max)}
        changes = sum(before != after for before, after in pairwise(verdicts))
        rows.append({"Data": name, **row, "Last verdict": verdicts[-1], "Its changes": changes})
    show("What one more week moves, over 26 weeks", rows)


def _slowest_view(config: Path, views: list[str]) -> float:
    with duckdb.connect(config.parent / "published" / "mixplan.duckdb", read_only=True) as database:
        seconds = {view: timed(lambda view=view: database.sql(f"FROM {view}").df()).seconds for view in views}
    return max(seconds.values())


def _fitted(run: Run, histories: Progress[History]) -> Outcomes:
    decomposed = model.decompose_markets(histories, run.journal, in_turn)
    fitted = model.fit_markets(decomposed, run.project.settings, run.models, run.id, in_turn)
    accepted = model.check_markets(run, fitted, decomposed, in_turn)
    return write_books(run, Planning(run, accepted, in_turn).outcomes(run.project.settings.scenarios), in_turn)


def _repeated(run: Run) -> Outcomes:
    """The last run's results and model once more, which takes as much room as new ones."""
    for name in {*RESULTS, "models"}:
        rows = run.database.frame(f"FROM {name} WHERE run_id = ?", run.id - 1)
        numbers = {column: run.id for column in ("run_id", "model_run_id") if column in rows}
        run.database.connection.append(name, rows.assign(**numbers))
    return {ALL: Outcome(Status.ACCEPTED, "", run.id)}


def _finance_share(snapshot: Path) -> dict[str, float]:
    """How much longer and larger a whole copy is with the tables for finance than without them."""
    found = []
    for names in (TABLES, [name for name in TABLES if not name.startswith(TOTALLED)]):
        copy = snapshot.with_name(f"{len(names)}.duckdb")
        with duckdb.connect(copy, config={"threads": 1}) as database:
            database.execute(f"ATTACH '{snapshot}' AS whole (READ_ONLY)")
            statements = "".join(f"CREATE TABLE {name} AS FROM whole.{name};" for name in names)
            seconds = timed(partial(database.execute, f"{statements} CHECKPOINT")).seconds
        found.append(np.array([seconds, copy.stat().st_size]))
        copy.unlink()
    return dict(zip(("With finance, time", "With finance, size"), found[0] / found[1], strict=True))


def five_years() -> None:
    """260 weekly loads. The model is fitted every half year, and the runs between repeat its results."""
    frame, roles = simulated(156 + 260, 6)
    config = project(frame.head(156), roles)
    rows, opened = [], Project.load(config)
    for week in range(1, 261):
        frame.head(156 + week).to_csv(config.with_name("weekly.csv"), index=False)
        with open_run(opened, "weekly") as run:
            intake = load.stage_source(opened.settings, Consent(accept_data=True), run.database, run.journal)
            histories = load.accept_valid(intake, run.database, run.journal)
            outcomes = _fitted(run, histories) if week <= 2 or week % 26 == 0 else _repeated(run)
            seconds = timed(partial(publish_outcomes, run, outcomes)).seconds
        if week in (2, 52, 260):
            row = {"Runs": week, "Publish, s": seconds, "File, MB": opened.snapshot.stat().st_size / 1e6}
            row["Working file, MB"] = (opened.state / "working.duckdb").stat().st_size / 1e6
            row["Slowest latest_ view, s"] = _slowest_view(config, [f"latest_{name}" for name in TABLES])
            row["Slowest other view, s"] = _slowest_view(config, [*VIEWS])
            row["status, s"] = measured([MIXPLAN, "status"], config.parent).seconds
            rows.append(row | _finance_share(opened.snapshot))
    show("Five years of weekly runs", rows)


def many_markets() -> None:
    rows = []
    for workers, released in ((1, True), (1, False), (2, False)):
        config = project(*markets(50, 104), dask={"workers": workers})
        output, seconds, memory = measured([MIXPLAN, "run"], config.parent, released)
        row = {"Version": "0.1.0" if released else "Now", "Workers": workers, "Seconds": seconds, "Peak MB": memory}
        row["File, MB"] = (config.parent / "published" / "mixplan.duckdb").stat().st_size / 1e6
        rows.append(row | {step: float(taken) for step, taken in re.findall(r"(\w+): done in (\S+)", output)})
    show("Fifty separate markets, whole run", rows)


def daily_rows() -> None:
    rows = []
    for count in (20, 200):
        frame, roles = markets(count, 520)
        days = frame.iloc[np.repeat(np.arange(len(frame)), 7)]
        config = project(days.assign(DATE=days["DATE"] + pd.to_timedelta(np.arange(len(days)) % 7, "D")), roles)
        _, seconds, memory = measured([MIXPLAN, "check"], config.parent)
        rows.append({"Markets": count, "Rows": len(days), "Seconds": seconds, "Peak MB": memory})
    show("mixplan check on ten years of daily rows", rows)


def _interfaces(weeks: int, channels: int) -> dict[str, float]:
    from mixplan.flows import on_request, weekly

    frame, roles = simulated(weeks, channels)
    config, unit = (
        project(frame, roles),
        min(measured([sys.executable, "-c", "import pandas"]).seconds for _ in range(3)),
    )
    commands = ["--help", "init weekly.csv -c new.toml", "check", "run", "plan", "status", "report", "export"]
    seconds = {"import pandas": unit}
    commands += ["roi --by quarter", "explain 2017", "review", "stress", "compare mixplan.toml mixplan.toml"]
    for command in [*commands, "carryover tv_S", "backtest --folds 1", "restore 1"]:
        seconds[f"mixplan {command.split()[0]}"] = measured([MIXPLAN, *command.split()], config.parent).seconds
    fitted, seconds["fit()"] = timed(lambda: mixplan.fit(config))
    calls = {
        "roi()": fitted.roi,
        "explain()": lambda: fitted.explain("2017"),
        "judge()": lambda: mixplan.judge(fitted),
        "response_curves()": fitted.response_curves,
        "predict()": lambda: fitted.predict(frame.tail(13)),
        "optimize()": lambda: mixplan.optimize(fitted).allocations,
        "figures()": lambda: mixplan.figures(fitted),
        "weekly flow, skipped": lambda: weekly.weekly(config=str(config)),
        "plan flow": lambda: on_request.plan(config=str(config)),
        "carryover flow": lambda: on_request.carryover("tv_S", config=str(config)),
        "backtest flow, 1 fold": lambda: on_request.backtest(1, config=str(config)),
    }
    seconds |= {name: timed(call).seconds for name, call in calls.items()}
    return seconds | {"slowest latest_ view": _slowest_view(config, [f"latest_{name}" for name in TABLES])}


def interfaces() -> None:
    with prefect_server(Project.load(project(*simulated(52, 2)))) as wait:
        wait()
        small, large = _interfaces(208, 5), _interfaces(520, 20)
    rows = [
        {
            "Call": re.sub(r"(mixplan .*|.*\(\))", r"`\1`", n),
            "208 x 5, s": s,
            "520 x 20, s": large[n],
            "Ratio": large[n] / s,
        }
        for n, s in small.items()
    ]
    show("Every interface, at the sample's size and at ten times that", rows)


if __name__ == "__main__":
    main(replay, five_years, many_markets, daily_rows, interfaces)
