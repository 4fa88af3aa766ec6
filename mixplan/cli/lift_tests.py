"""Commands that design a test of some regions against the rest, and read one."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer
lazy import pandas as pd

from mixplan.cli.terminal import DEFAULT, Config, open_project, show_table
from mixplan.schemas.problems import InputError
from mixplan.words import amount, count, percent, rounded
lazy from mixplan.experiments.calls import analyse_test, design_test
lazy from mixplan.pipeline.designs import size_on_latest, store
lazy from mixplan.report.lift_test_page import write_test_report
lazy from mixplan.schemas.regional import RegionalSource
lazy from mixplan.schemas.source import keys_of_place

SHOWN_CHOICES = 5

app = Typer(
    help="Design a test of some regions against the rest, or analyse one.", no_args_is_help=True, rich_markup_mode=None
)

Table = Annotated[str, Argument(help="A table of date, region and KPI, by day or week: a path or a URL.")]
TableName = Annotated[str | None, Option(metavar="NAME", help="The table, if that is a database.")]
DateColumn = Annotated[str, Option(metavar="NAME", help="Its column of dates.")]
KpiColumn = Annotated[str, Option(metavar="NAME", help="Its column of the KPI.")]
DateFormat = Annotated[str | None, Option(help="Such as %d/%m/%Y, where two readings remain.")]
Decimal = Annotated[str | None, Option(help="The decimal mark, where two readings remain.")]


@app.command()
def design(
    file: Table,
    date: DateColumn,
    kpi: KpiColumn,
    region: Annotated[
        str | None, Option(metavar="NAME", help="Its column of regions.  [default: test the nation]")
    ] = None,
    days: Annotated[int, Option(help="The length of the test.")] = 28,
    max_share: Annotated[float, Option(help="The most of the KPI that the treated regions may have.")] = 0.3,
    power: Annotated[float, Option(help="The chance with which the detectable lift is found.")] = 0.8,
    include: Annotated[list[str] | None, Option(metavar="REGION", help="It must be treated.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="REGION", help="It must not be treated.")] = None,
    channel: Annotated[str | None, Option(help="Size the test for this channel, on the project's model.")] = None,
    market: Annotated[str | None, Option(help="The market whose regions these are.")] = None,
    start: Annotated[
        datetime | None, Option(formats=["%Y-%m-%d"], help="Store the test, to begin on this day.")
    ] = None,
    choice: Annotated[int, Option(min=1, max=SHOWN_CHOICES, help="Which of the listed sizes to store.")] = 1,
    name: Annotated[str, Option(help="What to call it.  [default: by its start]")] = "",
    spend: Annotated[str | None, Option(metavar="NAME", help="The table's column of the channel's spend.")] = None,
    date_format: DateFormat = None,
    decimal: Decimal = None,
    table: TableName = None,
    config: Config = DEFAULT,
) -> None:
    """Choose the regions. With --channel, also size the test; with --start, store it for the weekly runs."""
    columns: dict[str, Any] = {
        "date": date,
        "region": region,
        "kpi": kpi,
        "spend": spend,
        "date_format": date_format,
        "decimal": decimal,
        "table": table,
    }
    if (channel or start) and not region:
        raise InputError("Only a test of regions can be sized and stored. Name their column with `--region`.")
    found = design_test(
        file, days=days, max_share=max_share, power=power, include=include or (), exclude=exclude or (), **columns
    )
    print(*found.summary, sep="\n")
    if found.schedule is not None:
        show_table(
            found.schedule.replace({"is_on": {True: "on", False: "off"}}).set_axis(
                ["From day", "To day", "Spend"], axis=1
            )
        )
    if not (channel or start):
        return
    project = open_project(config)
    choices = size_on_latest(project, found, channel, market).head(SHOWN_CHOICES)
    _show_choices(choices, project.settings.data.kpi, power)
    if start:
        chosen, source = (
            choices.iloc[choice - 1],
            RegionalSource.parse(keys_of_place(file, table) | columns, "the test"),
        )
        path = store(project, name or f"test-{start:%Y-%m-%d}", found, chosen, source, start.date(), market)
        print(f"Stored choice {choice} in {path}. Plans now carry it, and a weekly run reads it when it is over.")
        print(f"Keep {source.url or source.path} up to date until then. To call the test off, delete the stored file.")


def _show_choices(choices: pd.DataFrame, kpi: str, power: float) -> None:
    table = choices.assign(number=choices.index + 1, change=choices["change"].map(lambda share: percent(share, True)))
    table = table.assign(spend_change=table["spend_change"].map(amount), power=table["power"].map(percent))
    table = table.assign(**{name: table[name].map(rounded) for name in ("expected_lift", "cost", "worth")})
    titles = {"number": "Choice", "kind": "Test", "change": "Spend there", "weeks": "Weeks", "spend_change": "In money"}
    titles |= {"expected_lift": "Expected lift", "power": "Power", "cost": "Cost", "worth": "Worth"}
    best = choices.iloc[0]
    print(f"\nTests of {best['channel']}, measured until {count(best['weeks_after'], 'week')} after their end:")
    show_table(table[[*titles]].rename(columns=titles))
    print(f"Cost and worth are in {kpi}. Worth is what the answer should add to the plans of one year.")
    if best["power"] < power:
        print(f"No choice has a power of {percent(power)}. Treat more of the KPI, or test a larger channel.")
    if best["cost"] > best["worth"]:
        print("The first choice costs more than its answer is worth to the plan.")


@app.command()
def analyse(
    file: Table,
    date: DateColumn,
    region: Annotated[str, Option(metavar="NAME", help="Its column of regions.")],
    kpi: KpiColumn,
    treated: Annotated[list[str], Option(metavar="REGION", help="Repeat it, or separate regions by commas.")],
    start: Annotated[str, Option(metavar="DATE", help="The test's first day.")],
    end: Annotated[str, Option(metavar="DATE", help="The last day whose lift counts.")],
    spend: Annotated[str | None, Option(help="The column of the tested spend, or the total that was added.")] = None,
    exclude: Annotated[list[str] | None, Option(metavar="REGION", help="Leave it out altogether.")] = None,
    output: Annotated[Path, Option("--output", "-o", help="Where to write the charts.")] = Path("test-report.html"),
    date_format: DateFormat = None,
    decimal: Decimal = None,
    table: TableName = None,
) -> None:
    """The lift and the incremental ROI of a finished test."""
    if output.suffix != ".html":
        raise InputError(f"The charts are a web page, so {output} should end in .html.")
    is_amount = re.fullmatch(r"[+-]?(\d+|\d{1,3}(,\d{3})+)(\.\d+)?", spend or "")
    found = analyse_test(
        file,
        date=date,
        region=region,
        kpi=kpi,
        treated=treated,
        start=start,
        end=end,
        spend=float(spend.replace(",", "")) if spend and is_amount else spend,
        exclude=exclude or (),
        date_format=date_format,
        decimal=decimal,
        table=table,
    )
    print(*found.summary, sep="\n")
    print(f"Report: {write_test_report(found, output)}")
