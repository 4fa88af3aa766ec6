"""Commands that start a project."""

import json
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer
lazy from jinja2 import Environment, PackageLoader

from mixplan.cli import jobs
from mixplan.cli.terminal import DEFAULT, Config
from mixplan.schemas.problems import InputError
lazy from mixplan.ingest.roles.propose import Proposal, propose
lazy from mixplan.public_holidays import is_known
lazy from mixplan.schemas.source import Source, keys_of_place, written_place

SAMPLE = ("mixplan.toml", "weekly.csv", "truth.json")


def demo(
    folder: Annotated[Path | None, typer.Argument(help="Where to put it.  [default: demo]")] = None,
    config: Config = DEFAULT,
) -> None:
    """Set up a project on the sample, and run it."""
    folder = folder or (Path("demo") if config == DEFAULT else config.parent)
    targets = dict(zip(SAMPLE, [config.name, *SAMPLE[1:]], strict=True))
    sample = {folder / target: files("mixplan.data").joinpath(name).read_bytes() for name, target in targets.items()}
    if differing := [path for path, content in sample.items() if path.exists() and path.read_bytes() != content]:
        raise InputError(f"{differing[0]} exists and is not the sample's. Give the demo another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in sample.items():
        path.write_bytes(content)
    jobs.run(config=folder / config.name)


def init(
    file: Annotated[
        str, typer.Argument(help="The data: CSV, TSV, Excel, Parquet, DuckDB, a folder of such, or a URL.")
    ],
    kpi: Annotated[str | None, typer.Option(metavar="NAME", help="The column to explain.")] = None,
    paid: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A column of spend. Repeat it for every channel.")
    ] = None,
    country: Annotated[str | None, typer.Option(help="Whose holidays count, such as DE or GB-ENG.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    table: Annotated[str | None, typer.Option(help="The table of a database or a DuckDB file.")] = None,
    date_format: Annotated[str | None, typer.Option(help="Such as %d/%m/%Y, where two readings remain.")] = None,
    decimal: Annotated[str | None, typer.Option(help="The decimal mark, where two readings remain.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Of a file that is not Unicode or Windows-1252.")] = None,
    config: Config = DEFAULT,
) -> None:
    """Write settings for a file, proposing a role for each column. In a terminal, it asks where it is unsure."""
    if config.exists():
        raise InputError(f"{config} exists already. Remove it, or name another file with -c.")
    options = {"sheet": sheet, "table": table, "date_format": date_format, "decimal": decimal, "encoding": encoding}
    options = {key: value for key, value in options.items() if value}
    source = Source.parse(keys_of_place(file, table) | options, "init")
    options = written_place(source, config.parent) | options
    proposal = propose(source, kpi, paid or (), _ask)
    if country and not is_known(country.upper()):
        raise InputError(f"--country: {country!r} is not known. Give an ISO code such as DE, GB-ENG or US.")
    if not country:
        proposal.doubts.append('No holiday country is set. Add one, such as `country = "DE"`, to model holidays.')

    environment = Environment(
        loader=PackageLoader(__package__, "templates"), trim_blocks=True, keep_trailing_newline=True
    )
    environment.filters["toml"] = lambda value: json.dumps(value, ensure_ascii=False)
    text = environment.get_template("mixplan.toml.jinja").render(vars(proposal), options=options, country=country)
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(text, "utf-8")

    print(f"Wrote {config}.\n")
    _show(proposal)


def _ask(question: str, answers: list[str]) -> str | None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    print(question, *(f"  {number}. {answer}" for number, answer in enumerate(answers, 1)), sep="\n")
    numbered = {str(number): answer for number, answer in enumerate(answers, 1)}
    while (typed := typer.prompt("Number").strip()) not in (*numbered, *answers):
        print(f"Type a number from 1 to {len(answers)}.")
    return numbered.get(typed, typed)


def _show(proposal: Proposal) -> None:
    print(f"  date: {proposal.date}")
    print(f"  kpi: {proposal.kpi} ({proposal.kpi_type})" if proposal.kpi else "  kpi: undecided")
    for role in ("market", "population", "value_per_conversion"):
        if name := getattr(proposal, role):
            print(f"  {role}: {name}")
    for role in ("paid", "organic", "context"):
        print(f"  {role}: {', '.join(getattr(proposal, role)) or 'none'}")
    for reason, names in proposal.left_out_by_reason().items():
        print(f"  left out as {reason}: {', '.join(names)}")
    for name, question in proposal.undecided.items():
        print(f"  undecided: is {name} {question}")
    print("", *(f"- {doubt}" for doubt in proposal.doubts), sep="\n")
    if proposal.undecided:
        print("Give each undecided column its role in the settings, or start again with `--kpi` and `--paid`.")
    print("Read it over, then run `mixplan check`.")
