"""The small tables that may come beside the data: holidays and lift tests."""

import pandas as pd

from mixplan.history import History
from mixplan.ingest.files.columns import Kind, read_columns
from mixplan.ingest.files.grid import Grid, as_text, fold
from mixplan.ingest.files.sources import read_grids
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError
from mixplan.schemas.settings import Experiment, Settings
from mixplan.schemas.source import source_of
from mixplan.words import listed
lazy from mixplan.public_holidays import is_known, public_holidays, regions_of


def read_holidays(settings: Settings) -> pd.DataFrame | None:
    """Robyn's columns: ds, holiday and optionally country."""
    if settings.data.holidays is None:
        return None
    source = source_of(settings.data.holidays, encoding=settings.data.encoding)
    kinds: dict[str, Kind] = {"ds": "date", "holiday": "text", "country": "text"}
    grid = next(read_grids(source, kinds))
    table = read_columns(grid, kinds, source, ["country"])
    if table.problems:  # holidays are not evenly spaced, so they may need the data's `date_format`
        table = read_columns(grid, kinds, settings.data, ["country"])
    return table.whole()


def holidays_of(calendar: pd.DataFrame | None, history: History) -> dict[str, list[str]] | None:
    """The user's holidays that count in this market, by name. Refuses a country that would bring no holidays."""
    code = history.settings.data.country_of(history.market)
    has_countries = calendar is not None and "country" in calendar
    countries = calendar["country"].str.upper() if calendar is not None and has_countries else pd.Series(dtype="str")
    codes = {code, code.partition("-")[0]} if code else set()
    if code and not codes & set(countries):
        _check_country(code, history.weeks, has_own=calendar is not None)
    if calendar is None:
        return None
    if countries.nunique() > 1:
        if not codes & set(countries):
            raise InputError(f"The holidays are those of {listed(countries.unique())}. Set `data.country` to one.")
        calendar = calendar[countries.isin([*codes, ""])]
    return {str(name): sorted(set(days.dt.strftime("%Y-%m-%d"))) for name, days in calendar.groupby("holiday")["ds"]}


def _check_country(code: str, weeks: pd.DatetimeIndex, has_own: bool) -> None:
    if not is_known(code):
        country = code.partition("-")[0]
        examples = [f"{country}-{region}" for region in regions_of(country) or ()]
        hint = f"one of {listed(examples, 60)}" if examples else "an ISO code such as DE, GB-ENG or US"
        raise InputError(f"data.country: {code!r} is not known. Give {hint}.")
    if len(weeks) and not has_own and not public_holidays(code, weeks.year[-1:]):
        raise InputError(
            f"data.country: there is no calendar of public holidays for {code!r} in {weeks.year[-1]}. "
            "Give its holidays in a file under `data.holidays`, or remove `country`."
        )


def with_experiments(settings: Settings) -> Settings:
    """The settings with the lift tests of `experiment_file` written into them."""
    source = settings.experiment_file
    if source is None:
        return settings
    kinds: dict[str, Kind] = {"start": "date", "end": "date", "measured_until": "date", "channel": "text"}
    kinds |= {"market": "text", "spend_change": "number", "lift": "number", "standard_error": "number"}
    kinds |= {"share": "number"}
    tests = list(settings.experiments)
    for grid in read_grids(source, kinds):
        amounts = [place for name in kinds if kinds[name] == "number" for place in grid.find(name)]
        if any(as_text(grid.cells.iloc[:, place]).str.contains("%").any() for place in amounts):
            raise InputError(f"{grid.name}: give spend in money, and lift and its error in the KPI's units, not in %.")
        for row, cells in read_columns(grid, kinds, source, ["market", "measured_until", "share"]).whole().iterrows():
            values = {key: value for key, value in cells.dropna().items() if value != ""}
            values["channel"] = paid_channel(values.get("channel", ""), settings, grid)
            tests.append(Experiment.parse(values, f"{grid.name}, row {row},"))
    return settings.model_copy(update={"experiments": tuple(tests), "experiment_file": None})


def paid_channel(name: str, settings: Settings, grid: Grid) -> str:
    found = [channel for channel in settings.data.paid if fold(channel) == fold(name)]
    if not found:
        raise InputError(f"{grid.name}: {name!r} is not a paid channel{did_you_mean(name, settings.data.paid)}.")
    return found[0]
