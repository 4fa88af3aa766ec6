"""Write the reference halves of settings.md and tables.md from the schemas: `python docs/references.py`."""

import json
import typing
from pathlib import Path

from pydantic.fields import FieldInfo

from mixplan.schemas import operations, regional, scenario, settings
from mixplan.schemas.tables import GLOSSARY, TABLES, VIEWS

MARK = "<!-- Below, written by docs/references.py. -->"
SECTIONS = {
    "[data]": settings.Data,
    "[data.spend]": settings.LongSpend,
    "[model]": settings.ModelSettings,
    "[model.ridge]": settings.Search,
    "[channels.NAME]": settings.ChannelSettings,
    "[[experiments]]": settings.Experiment,
    "[experiment_file]": settings.ExperimentFile,
    "designs/NAME.toml": regional.StoredDesign,
    "[data]` of a design in `designs/NAME.toml": regional.RegionalSource,
    "[[scenarios]]": scenario.Scenario,
    "[scenarios.channels.NAME]": scenario.ChannelBounds,
    "[scenarios.groups.NAME]": scenario.Group,
    "[scenarios.markets.NAME]": scenario.Bounds,
    "[schedule]": operations.Schedule,
    "[server]": operations.Server,
    "[dask]": operations.Dask,
    "[publish]": operations.Publish,
    "[alerts]": operations.Alerts,
}


def _row(key: str, field: FieldInfo) -> str:
    kinds = [field.annotation, *typing.get_args(field.annotation)]
    choices = [
        choice for kind in kinds if typing.get_origin(kind) is typing.Literal for choice in typing.get_args(kind)
    ]
    plain = isinstance(field.default, str | int | float)
    default = "required" if field.is_required() else f"`{json.dumps(field.default)}`" if plain else ""
    one_of = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return f"| `{key}` | {default} | {field.description}{one_of} |"


def settings_reference() -> list[str]:
    lines = []
    for title, section in SECTIONS.items():
        fields = section.model_fields
        if issubclass(section, settings.Source) and section is not settings.Data:
            fields = {
                key: field for key, field in fields.items() if key == "path" or key not in settings.Source.model_fields
            }
            title += "`, with the keys for reading a file of `[data]"
        fields = {key: field for key, field in fields.items() if field.description}
        lines += ["", f"### `{title}`", "", "| Key | Default | Meaning |", "|---|---|---|"]
        lines += [_row(field.alias or key, field) for key, field in fields.items()]
    return lines


def tables_reference() -> list[str]:
    lines = [
        "",
        "## Tables",
        "",
        "| Table | A row for each run, market and | Other columns | Holds |",
        "|---|---|---|---|",
    ]
    lines += [
        f"| `{name}` | {table.key} | {table.values.replace('*', '±')} | {table.comment} |"
        for name, table in TABLES.items()
    ]
    lines += [
        "",
        "A column marked ± also has its `_low` and `_high`.",
        "",
        "## Other views",
        "",
        "| View | Holds |",
        "|---|---|",
    ]
    lines += [f"| `{name}` | {comment} |" for name, comment in VIEWS.items()]
    lines += [
        "",
        "## Columns",
        "",
        "`DESCRIBE` lists a view's own. A type with a ? may be NULL.",
        "",
        "| Column | Type | Meaning |",
        "|---|---|---|",
    ]
    return lines + [
        f"| `{name}` | {column.sql_type}{'?' if column.is_nullable else ''} | {column.meaning} |"
        for name, column in sorted(GLOSSARY.items())
    ]


def pages() -> dict[Path, str]:
    references = {"settings.md": settings_reference(), "tables.md": tables_reference()}
    paths = {Path(__file__).with_name(name): lines for name, lines in references.items()}
    return {
        path: "\n".join([path.read_text("utf-8").split(MARK)[0] + MARK, *lines, ""]) for path, lines in paths.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
