"""Where a table is, and how to read it."""

import codecs
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, PlainSerializer, PlainValidator, ValidationInfo, model_validator

from mixplan.schemas.address import Address, Url
from mixplan.schemas.base import Location, Section, location_of
from mixplan.schemas.problems import InputError


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        raise ValueError(f"{name!r} is not a time zone such as 'Europe/Berlin'") from None
    return name


def _known_encoding(name: str) -> str:
    try:
        b"a".decode(name, errors="replace")  # raises for codecs that are not text encodings, such as base64
        return codecs.lookup(name).name
    except LookupError, UnicodeError:
        raise ValueError(f"{name!r} is not an encoding such as 'utf-8' or 'cp1250'") from None


TimeZone = Annotated[str, AfterValidator(_known_zone)]
Encoding = Annotated[str, AfterValidator(_known_encoding)]


class Source(Section):
    path: Location | None = None
    """A CSV, TSV, Excel, Parquet or DuckDB file, or a folder of them. It may be a URL such as `s3://bucket/weekly.csv`."""
    url: Url | None = None
    """A database to read in place of `path`, such as `postgresql://reader:${PASSWORD}@host/db`."""
    sheet: str | None = None
    """The sheet of a workbook, where several hold a table."""
    table: str | None = None
    """The table or view of a database or a DuckDB file."""
    query: str | None = None
    """A SELECT, in place of `table`."""
    date_format: str | None = None
    """How dates are written, such as `%d/%m/%Y`, `%G%V`, `ga4` or `excel-1904`. Needed only if they are ambiguous."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. Needed only where two readings remain."""
    encoding: Encoding | None = None
    """The encoding of a text file that is not Unicode or Windows-1252, such as `cp1250`."""
    timezone: TimeZone | None = None
    """The zone in whose days timestamps count, such as `Europe/Berlin`. Needed only if they are not midnights."""
    ignore_columns: tuple[str, ...] = ()
    """Columns to pay no attention to, such as the original currency of amounts that have been converted."""

    @model_validator(mode="after")
    def _is_one_table(self) -> Self:
        if self.url and self.path:
            raise ValueError("give `path` or `url`, not both")
        if self.url and bool(self.table) == bool(self.query):
            raise ValueError("`url` names a database, and needs either `table` or `query`. A file's URL goes in `path`")
        return self


def keys_of_place(text: str | Path, table: str | None) -> dict[str, Any]:
    """For commands, which take a path or a URL in one place. A URL with a table is a database's."""
    is_database = table and Address.is_one(text) and not str(text).endswith((".duckdb", ".ddb", ".db"))
    return {"url" if is_database or str(text).startswith("sqlite:") else "path": text}


def written_place(source: Source, folder: Path) -> dict[str, str]:
    """The source's `path` or `url`, as a settings file in `folder` should have it."""
    key, place = ("url", source.url) if source.url else ("path", source.path)
    if isinstance(place, Path):
        is_inside = place.resolve().is_relative_to(folder.resolve())
        return {key: (place.resolve().relative_to(folder.resolve()) if is_inside else place).as_posix()}
    if not (place and place.is_safe_to_store):
        raise InputError(
            "A password is not written to a file. Put ${NAME} in its place, and set NAME in the environment."
        )
    return {key: place.written}


def _side_table(given: Any, info: ValidationInfo) -> Path | Address | Source:
    if isinstance(given, dict | Source):
        return Source.model_validate(given, context=info.context)
    return location_of(given, info)


def _as_stored(table: Path | Address | Source) -> Any:
    return table.model_dump(mode="json", exclude_defaults=True) if isinstance(table, Source) else str(table)


# A small table beside the data: its path, or the keys of a Source, such as `{ url = "...", table = "..." }`.
SideTable = Annotated[Path | Address | Source, PlainValidator(_side_table), PlainSerializer(_as_stored)]


def source_of(table: Path | Address | Source, **defaults: Any) -> Source:
    stated = (
        {key: getattr(table, key) for key in table.model_fields_set} if isinstance(table, Source) else {"path": table}
    )
    return Source(**defaults | stated)
