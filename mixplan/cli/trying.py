"""Commands that try a model out. They fit afresh, and publish nothing."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument
lazy import pandas as pd

from mixplan.cli.terminal import DEFAULT, AcceptData, Config, ReplaceHistory, open_project, read_as_a_run, show_table
from mixplan.schemas.problems import ALL, InputError
from mixplan.words import amount, chance, rounded
lazy from mixplan.history import History
lazy from mixplan.judging.verdict import Judgement
lazy from mixplan.model.fitted import Model
lazy from mixplan.pipeline.trials import Trial
lazy from mixplan.report.plan_words import get_chance_of_success, is_judged_on_payback
lazy from mixplan.report.short_tables import intervals
lazy from mixplan.tables import plan_tables

log = logging.getLogger(__name__)


def stress(accept_data: AcceptData = False, replace_history: ReplaceHistory = False, config: Config = DEFAULT) -> None:
    """Try hard to break the model: full refits on unseen weeks, a wider prior, less context and other seeds."""
    histories = read_as_a_run(open_project(config), accept_data, replace_history).require_all()
    log.info("Refitting about a dozen times")
    trial = Trial.of(histories, thorough=True)
    for market, judgement in trial.judgements.items():
        _heading(market)
        _show_stress(judgement)


def _show_stress(judgement: Judgement) -> None:
    show_table(judgement.tests[["test_name", "allows", "message"]].set_axis(["Test", "Allows", "Message"], axis=1))
    if len(variants := judgement.variants):
        cells = variants["varied_roi"].map(rounded) + variants["is_reversed"].map({True: "*", False: ""})
        labels = variants["variant"].where(variants["test_name"] != "context", "without " + variants["variant"])
        rows = variants.assign(cell=cells, label=labels).pivot_table("cell", "channel", "label", "first", sort=False)
        rows.insert(0, "as fitted", variants.groupby("channel")["roi"].first().map(rounded), allow_duplicates=True)
        print("ROI under each variant. A * marks a channel that the plan would then move the other way.")
        show_table(rows.reset_index(names="Channel"))
    show_table(judgement.channels.rename(columns=str.capitalize))
    print(f"Verdict: {judgement.verdict}", *(f"- {reason}" for reason in judgement.reasons), sep="\n")
    print(f"What to do next: {judgement.next_step}")


def compare(
    first: Annotated[Path, Argument(metavar="A.toml", help="One settings file.")],
    second: Annotated[Path, Argument(metavar="B.toml", help="Another.")],
    accept_data: AcceptData = False,
    replace_history: ReplaceHistory = False,
) -> None:
    """Set two models' ROI, unseen error, verdict and plan side by side."""
    histories = {"A": _histories(first, accept_data, replace_history)}
    histories["B"] = _histories(second, accept_data, replace_history)
    trials = {side: Trial.of(of_side) for side, of_side in histories.items()}
    columns = {side: _columns(trial) for side, trial in trials.items()}
    print(f"A is {first}, and B is {second}.")
    for market in sorted({market for trial in trials.values() for market in trial.models}):
        _heading(market)
        sides = {side: by_market[market] for side, by_market in columns.items() if market in by_market}
        overall = pd.DataFrame({side: figures for side, (figures, _) in sides.items()})
        show_table(overall.fillna("–").reset_index(names="Result"))
        channels = pd.concat([rows.add_prefix(f"{side}: ") for side, (_, rows) in sides.items()], axis=1)
        show_table(channels.fillna("–").reset_index(names="Channel"))
        for side in sides:
            print(f"{side}: {' '.join(trials[side].judgements[market].reasons)}")


def _histories(config: Path, accept_data: bool, replace_history: bool) -> list[History]:
    project = open_project(config)
    try:
        return read_as_a_run(project, accept_data, replace_history).require_all()
    except InputError as error:
        raise InputError(f"With {config}: {error}") from None


def _columns(trial: Trial) -> dict[str, tuple[dict[str, str], pd.DataFrame]]:
    """By market: the overall figures, and a row for each channel."""
    columns = {market: _of_model(model, trial.judgements[market]) for market, model in trial.models.items()}
    for tables in map(plan_tables, trial.first_plans()):
        for _, plan in tables["plans"].iterrows():
            figures, channels = columns[plan["market"]]
            figures["Budget"] = amount(plan["budget"])
            if figures["Verdict"] != "do_not_rely":
                figures["Expected gain"] = rounded(plan["gain"], signed=True)
                event = "payback of the extra money" if is_judged_on_payback(plan) else "a gain"
                figures[f"Chance of {event}"] = chance(get_chance_of_success(plan))
            planned = tables["plan_channels"][tables["plan_channels"]["market"] == plan["market"]]
            channels["plan"] = planned.set_index("channel")["spend"].map(amount)
    return columns


def _of_model(model: Model, judgement: Judgement) -> tuple[dict[str, str], pd.DataFrame]:
    figures, roi = {"Verdict": judgement.verdict}, model.roi().set_index("channel")
    for missed in judgement.tests.query("test_name == 'unseen_weeks'")["value"].dropna():
        figures["Error on unseen weeks"] = f"{missed:.1%}"
    channels = roi["roi"].map(rounded).to_frame("ROI").assign(interval=intervals(roi, "roi"))
    return figures, channels.join(judgement.channels.set_index("channel")["evidence"])


def _heading(market: str) -> None:
    if market != ALL:
        print(f"\nMarket {market}")
