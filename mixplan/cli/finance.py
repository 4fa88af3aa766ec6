"""Commands that answer finance's questions. Each is of all markets together, unless one is named."""

from typing import Annotated, Literal

from typer import Argument, Option

from mixplan.cli.terminal import DEFAULT, Config, open_project, show_table
from mixplan.schemas.problems import InputError
lazy from mixplan.pipeline.finance import explain_latest
lazy from mixplan.report import finance_tables
lazy from mixplan.report.story import Story
lazy from mixplan.warehouse.reads import read_run

Market = Annotated[str | None, Option(help="One market.  [default: all together]")]


def roi(
    by: Annotated[Literal["month", "quarter", "year"], Option(help="The length of a period.")] = "year",
    groups: Annotated[bool, Option("--groups", help="For the [groups] of the settings.")] = False,
    market: Market = None,
    config: Config = DEFAULT,
) -> None:
    """ROI by month, quarter or year, from the latest run."""
    story = _latest(config, market)
    rows = story.tables["group_roi" if groups else "period_roi"]
    if rows.empty:
        lacking = "groups. Name them under [groups], and" if groups else "ROI by period. To get it,"
        raise InputError(f"The latest run has no {lacking} run `mixplan run`.")
    show_table(finance_tables.roi(rows[rows["period_type"].isin([by, "all"])], story.look))
    print(finance_tables.CARRY_OVER_RULE)
    _show_doubt(story)


def explain(
    period: Annotated[str, Argument(help="A year, quarter or month: 2027, 2027-Q1 or 2027-01.")],
    against: Annotated[str | None, Option(help="Another.  [default: a year earlier]")] = None,
    market: Market = None,
    config: Config = DEFAULT,
) -> None:
    """Why one period's KPI is up or down on another's."""
    story = _latest(config, market)
    rows = explain_latest(open_project(config), period, against, market)
    print(finance_tables.change_in_words(rows, story.look))
    show_table(finance_tables.due_to(story.look.shown(rows), story.look))
    _show_doubt(story)


def review(market: Market = None, config: Config = DEFAULT) -> None:
    """How closely past plans were followed, and what they are estimated to have gained."""
    story = _latest(config, market)
    if (rows := story.tables["plan_reviews"]).empty:
        print("The data do not reach into any past plan yet.")
        return
    show_table(finance_tables.reviews(rows, story.look))
    print(finance_tables.AN_ESTIMATE)
    _show_doubt(story)


def _latest(config: Config, market: str | None) -> Story:
    project = open_project(config)
    return Story.of(read_run(project, market=market), market)


def _show_doubt(story: Story) -> None:
    if story.verdict != "rely":
        for heading, text in story.trust.items():
            print(f"{heading}: {text}")
