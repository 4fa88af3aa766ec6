"""The settings file, `mixplan.toml`."""

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from mixplan.schemas.base import Location, Range, Section, did_you_mean
from mixplan.schemas.operations import Alerts, Dask, Publish, Schedule, Server
from mixplan.schemas.problems import InputError
from mixplan.schemas.regional import DESIGNS, StoredDesign
from mixplan.schemas.scenario import Scenario
from mixplan.schemas.source import SideTable, Source
from mixplan.words import listed

MAX_CHANNELS = 200
MAX_CONTEXT = 200
MAX_LAG = 52
MAX_CARRIED_WEEKS = 12  # enough for a monthly figure that is published six weeks after its month
OPERATIONS = ("schedule", "server", "dask", "publish", "alerts")  # the sections that change no result
BASELINE_PARTS = ("trend", "season", "holidays")

Day = date  # `date` is also the name of a setting
Adstock = Literal["peaked", "geometric", "delayed", "weibull_cdf", "weibull_pdf"]
Saturation = Literal["hill", "logistic", "none"]
Span = Annotated[
    tuple[date, date], BeforeValidator(lambda span: span if isinstance(span, list | tuple) else [span] * 2)
]


class LongSpend(Source):
    date: str = "date"
    """The column of dates."""
    channel: str = "channel"
    """The column that names the channel, as in `data.paid`."""
    spend: str = "spend"
    """The column of spend."""
    ignore_channels: tuple[str, ...] = ()
    """Channels to leave out although their names look like slips for those of `data.paid`."""
    identify: tuple[str, ...] | None = None
    """The columns that tell apart rows of one date and channel, such as `["account"]`. By default they are found."""
    repeats: Literal["add", "replace", "latest_file"] | None = None
    """What rows mean that nothing tells apart: all count, the last counts, or those of the latest file count."""


class Data(Source):
    date: str
    """The column of dates, one row a week or a day."""
    kpi: str
    """The column to explain."""
    paid: tuple[str, ...] = Field(min_length=1, max_length=MAX_CHANNELS)
    """Spend columns. Each names a paid channel."""
    kpi_type: Literal["revenue", "conversions"] = "revenue"
    """Whether the KPI is money or a count."""
    value_per_conversion: PositiveFloat | str | None = None
    """What a conversion is worth, as a number or a column. ROI is then money for money."""
    margin: PositiveFloat | None = None
    """Profit before media per unit of revenue (0.4), or per conversion where these have no value."""
    currency: str | None = Field(None, min_length=1, max_length=5)
    """The symbol that the report writes before money, such as `€` or `CHF`. Nothing is converted."""
    fiscal_year_start: int = Field(1, ge=1, le=12)
    """The month in which your year begins. Any other than January names years as `FY2028`, by their end."""
    organic: tuple[str, ...] = Field((), max_length=MAX_CHANNELS)
    """Unpaid channels, which carry over and saturate but have no ROI."""
    context: tuple[str, ...] = Field((), max_length=MAX_CONTEXT)
    """Other drivers of the KPI. Text columns are factors."""
    factors: tuple[str, ...] = ()
    """Context columns to treat as factors although they hold numbers."""
    undecided: tuple[str, ...] = ()
    """Columns that `mixplan init` could not place. Nothing runs until each has a role or is deleted from here."""
    country: str | dict[str, str] | None = None
    """ISO code of the country or region whose holidays count (`DE`, `GB-ENG`), or one for each market."""
    holidays: SideTable | None = None
    """Your own holidays, besides the country's, in Robyn's columns `ds`, `holiday` and optionally `country`."""
    week_label: Literal["start", "end"] = "start"
    """Which day of its week a date names. Results use the same labels."""
    start: Day | None = None
    """Ignore weeks before this date."""
    export: Literal["full", "increment"] | None = None
    """Whether stored weeks after the source's last are withdrawn or kept. By default its length decides."""
    blank_spend: Literal["refuse", "zero"] = "refuse"
    """What an empty cell means in a spend, exposure or organic column, and a missing row in long spend."""
    market: str | None = None
    """The column that names the market."""
    ignore_markets: tuple[str, ...] = ()
    """Markets to leave out, such as one that has closed."""
    population: str | None = None
    """The column of each market's population, for pooling. By default its mean KPI measures its size."""
    spend: LongSpend | None = None
    """Spend from a second source, with one row for each date and channel."""

    @model_validator(mode="before")
    @classmethod
    def _is_decided(cls, values: Any) -> Any:
        """Before all else, since an open role explains a missing `kpi` or an empty `paid`."""
        if isinstance(values, dict) and isinstance(values.get("undecided"), list | tuple) and values["undecided"]:
            raise ValueError(
                f"the role of {listed(map(repr, values['undecided']), 20)} is undecided. Move each from `undecided` "
                "to `kpi`, `paid`, `organic` or `context`, or delete it there to leave the column out"
            )
        return values

    @field_validator("country")
    @classmethod
    def _upper_case(cls, country: Any) -> Any:
        if isinstance(country, dict):
            return {market: code.strip().upper().replace("_", "-") for market, code in country.items()}
        return country and country.strip().upper().replace("_", "-")

    @property
    def kpi_is_money(self) -> bool:
        """Or has a value in money."""
        return self.kpi_type == "revenue" or bool(self.value_per_conversion)

    def country_of(self, market: str) -> str | None:
        return self.country.get(market) if isinstance(self.country, dict) else self.country


class Search(Section):
    trials: int = Field(3000, ge=20, le=100_000)
    """Optuna trials."""
    splits: int = Field(4, ge=1, le=20)
    """Time-series splits that score a trial."""
    split_weeks: int = Field(13, ge=1, le=52)
    """Scored weeks in each split. Shortened where the history is."""


class ModelSettings(Section):
    engine: Literal["bayesian", "ridge"] = "bayesian"
    """How the model is estimated."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The same seed and input give the same output."""
    sampler: Literal["batched", "nuts"] = "batched"
    """`nuts` is Pyro's own sampler: the reference, and far slower."""
    pooling: Literal["none", "partial"] = "none"
    """Fit markets separately, or as regions of one hierarchical model."""
    exclude: tuple[Span, ...] = ()
    """Days or `[first, last]` spans whose weeks' KPI is ignored. Their spend still carries over."""
    signs: dict[str, Literal["positive", "negative"]] = Field(default_factory=dict)
    """The direction in which a numeric context column must act."""
    reference_levels: dict[str, float | str] = Field(default_factory=dict)
    """By context column, the level from which its contribution is counted. By default off, or else its mean."""
    ridge: Search = Search()
    """The Ridge engine's search."""


class ChannelSettings(Section):
    label: str | None = Field(None, min_length=1, max_length=100)
    """What the report and the summaries call it. Tables, settings and files keep the column's name."""
    exposure: str | None = None
    """A column of impressions or clicks to model in place of spend. ROI and plans stay in spend."""
    national: bool | None = None
    """True if one amount buys all markets: it is counted once, split by population and planned as one."""
    invoiced: Literal["month_end", "month_start", "weekly"] | None = None
    """Spread monthly amounts over the weeks that they end or start. `weekly` takes them as they stand."""
    follows_demand: bool | None = None
    """Whether it spends more in weeks that would sell well anyway. By default its name and the data decide."""
    demand: str | None = None
    """A column that measures the demand which it follows, such as search volume. It is modelled as context."""
    like: str | None = None
    """For a channel that has never run: the paid channel whose curve and carry-over it takes. It needs `roi`."""
    long_term: bool = False
    """Give it a second, slow effect, with a half-life of months."""
    reach: str | None = None
    """A column of the people who saw it in the week. It needs `frequency`."""
    frequency: str | None = None
    """A column of how often each of them saw it, on average."""
    adstock: Adstock | None = None
    """The shape of carry-over. By default `peaked`, or `geometric` with the Ridge engine."""
    max_lag: int = Field(12, ge=0, le=MAX_LAG)
    """Weeks after the spend in which it can still act."""
    saturation: Saturation = "hill"
    """The shape of diminishing returns."""
    roi: Range | None = None
    """Prior: you are 90% sure that ROI lies in `[low, high]`."""
    half_life: Range | None = None
    """Weeks for the effect to halve: a 90% prior range, or the Ridge engine's search range."""
    slope: Range | None = None
    """Hill's slope, likewise. Above 1 the curve is S-shaped."""
    half_saturation: Range | None = None
    """Steady weekly spend (or exposure) that gives half the ceiling, likewise."""

    @model_validator(mode="after")
    def _has_both_or_neither(self) -> Self:
        if bool(self.reach) != bool(self.frequency):
            raise ValueError("`reach` and `frequency` go together, so name both columns or neither")
        return self

    @property
    def modelled(self) -> str | None:
        """The column that is modelled in place of spend. That of reach and frequency is made when data are read."""
        return f"{self.reach} times {self.frequency}" if self.reach else self.exposure


class Experiment(Section):
    channel: str | tuple[str, ...]
    """The paid channel that was tested, or a list of those that were changed together."""
    start: date
    """First day of the test."""
    end: date
    """Last day of the changed spend."""
    spend_change: float
    """Total spend added by the test (negative if withheld). The data holds the spend with this change."""
    lift: float
    """Total change in the KPI that the test measured (negative if it fell)."""
    standard_error: PositiveFloat
    """Standard error of the lift."""
    measured_until: date | None = None
    """Last day counted in the lift, if later than `end`."""
    market: str | tuple[str, ...] | None = None
    """Where the test ran, in a project with markets. Pooled regions may be a list, or left out for all of them."""
    share: float = Field(1.0, gt=0, le=1)
    """The share of the market's KPI that the treated regions have, if only some of its regions were treated."""
    exclude_weeks: bool = False
    """Learn nothing else from the test's weeks, so that their KPI does not count twice."""

    @property
    def channels(self) -> tuple[str, ...]:
        return (self.channel,) if isinstance(self.channel, str) else tuple(dict.fromkeys(self.channel))

    @property
    def markets(self) -> tuple[str, ...]:
        """Empty for all of them."""
        return (self.market,) if isinstance(self.market, str) else self.market or ()

    @model_validator(mode="after")
    def _is_a_test(self) -> Self:
        if not self.start <= self.end <= (self.measured_until or self.end):
            raise ValueError("`start`, `end` and `measured_until` must be in that order")
        if not self.channels:
            raise ValueError("`channel` cannot be empty")
        if self.spend_change == 0:
            raise ValueError("`spend_change` cannot be zero")
        if self.lift * self.spend_change < 0 and abs(self.lift) > 3 * self.standard_error:
            raise ValueError("`lift` and `spend_change` have opposite signs. For withheld spend, both are negative")
        return self


class ExperimentFile(Source):
    path: Location | None = None
    """A table with one lift test a row, and the keys of `[[experiments]]` as columns."""


def faults_of_groups(groups: Mapping[str, Sequence[str]], paid: Sequence[str]) -> list[str]:
    """Groups take the place of their channels in a table, which must still add up."""
    counts = Counter(channel for members in groups.values() for channel in members)
    return [
        *(f"group {name!r} has no channel" for name, members in groups.items() if not members),
        *(f"group {name!r} has the name of a channel" for name in groups if name in paid and name not in groups[name]),
        *(
            f"a group names {name!r}, which is not in data.paid{did_you_mean(name, paid)}"
            for name in counts
            if name not in paid
        ),
        *(f"{name!r} is in more than one group" for name, count in counts.items() if count > 1),
    ]


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `mixplan init FILE` writes settings.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not in UTF-8. Save it again with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        place = "".join(re.findall(r" \(at .*\)", str(error)))
        raise InputError(
            f"{path} is not valid TOML{place}. Look there for text without quotes, a backslash, "
            "a bracket left open, or a key or [section] that is given twice."
        ) from None


class Settings(Section):
    data: Data
    model: ModelSettings = ModelSettings()
    channels: dict[str, ChannelSettings] = Field(default_factory=dict)
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    experiments: tuple[Experiment, ...] = ()
    experiment_file: ExperimentFile | None = None
    designs: dict[str, StoredDesign] = Field(default_factory=dict)  # from the files of their folder
    scenarios: tuple[Scenario, ...] = (Scenario(),)
    schedule: Schedule = Schedule()
    server: Server = Server()
    dask: Dask = Dask()
    publish: Publish = Publish()
    alerts: Alerts = Alerts()

    @model_validator(mode="before")
    @classmethod
    def _new_channels_are_paid(cls, values: Any) -> Any:
        try:
            data, paid = values["data"], list(values["data"]["paid"])
            new = [name for name, channel in values["channels"].items() if channel.get("like") and name not in paid]
        except AttributeError, KeyError, TypeError:  # there are none, or the fields' own validation will complain
            return values
        return {**values, "data": {**data, "paid": [*paid, *new]}} if new else values

    @classmethod
    def load(cls, path: str | Path) -> Self:
        path = Path(path)
        values = read_toml(path)
        if designs := {file.stem: read_toml(file) for file in sorted((path.parent / DESIGNS).glob("*.toml"))}:
            values["designs"] = designs
        return cls.parse(values, path.name, path.parent)

    def channel(self, name: str) -> ChannelSettings:
        return self.channels.get(name) or ChannelSettings()

    def cite_channel(self, name: str) -> str:
        """The name as a stored sentence has it: in quotes if it has a label, which the report puts in their place."""
        return f"'{name}'" if self.channel(name).label else name

    def essentials(self) -> str:
        """As JSON, without where the data are kept and where and when runs take place, which change no result."""
        saved = {*Source.model_fields, "holidays", "spend", "export"}
        unrelated: dict[str, Any] = dict.fromkeys(OPERATIONS, True) | {"data": saved}
        return self.model_dump_json(exclude=unrelated, exclude_defaults=True)

    @property
    def media(self) -> list[str]:
        """Paid, then organic channels. Sorted, so that the order of the settings cannot change a result."""
        return sorted(self.data.paid) + sorted(self.data.organic)

    @property
    def context(self) -> list[str]:
        """The context columns, with those that channels name as their demand."""
        demand = [channel.demand for channel in self.channels.values() if channel.demand]
        return [*self.data.context, *(name for name in dict.fromkeys(demand) if name not in self.data.context)]

    @property
    def activity(self) -> list[str]:
        """The columns that measure marketing: spend, organic activity and exposure."""
        return [name for name, role in self.roles if role in ("paid", "organic", "exposure")]

    @property
    def cost_columns(self) -> dict[str, str]:
        """By paid channel, the column that gives its coming cost, unless a column of that name has a role."""
        taken = {name.casefold() for name, _ in self.roles}
        return {name: f"cost_{name}" for name in self.data.paid if f"cost_{name}".casefold() not in taken}

    @property
    def national(self) -> list[str]:
        """The channels that are bought for all markets at once."""
        return [name for name in self.media if self.channel(name).national]

    @property
    def roles(self) -> list[tuple[str, str]]:
        """Each column that is read besides date and market, with its role."""
        data = self.data
        single = {"kpi": data.kpi, "value": data.value_per_conversion, "population": data.population}
        return [
            *((name, role) for role, name in single.items() if isinstance(name, str)),
            *((name, role) for role in ("paid", "organic") for name in getattr(data, role)),
            *((name, "context") for name in self.context),
            *((channel.exposure, "exposure") for channel in self.channels.values() if channel.exposure),
            *((channel.reach, "exposure") for channel in self.channels.values() if channel.reach),
            *((channel.frequency, "frequency") for channel in self.channels.values() if channel.frequency),
        ]

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        faults = [*self._unknown_names(), *self._conflicts(), *faults_of_groups(self.groups, self.data.paid)]
        if faults:
            raise ValueError("; ".join(faults))
        return self

    def _unknown_names(self) -> list[str]:
        data = self.data
        paid_only = {
            f"`{key}`": [
                name for name, channel in self.channels.items() if key in channel.model_dump(exclude_defaults=True)
            ]
            for key in ("roi", "exposure", "invoiced", "follows_demand", "demand", "like", "long_term", "reach")
        }
        examples = [channel.like for channel in self.channels.values() if channel.like]
        planned = [name for scenario in self.scenarios for name in scenario.channels]
        grouped = [name for scenario in self.scenarios for group in scenario.groups.values() for name in group.channels]
        uses = [
            ("[channels]", self.channels, self.media, "data.paid or data.organic"),
            *((key, names, data.paid, "data.paid") for key, names in paid_only.items()),
            ("model.reference_levels", self.model.reference_levels, self.context, "data.context"),
            ("`like`", examples, data.paid, "data.paid"),
            ("[[experiments]]", [name for test in self.experiments for name in test.channels], data.paid, "data.paid"),
            (f"a file in {DESIGNS}", [design.channel for design in self.designs.values()], data.paid, "data.paid"),
            ("[[scenarios]]", planned + grouped, data.paid, "data.paid"),
            ("model.signs or data.factors", [*self.model.signs, *data.factors], self.context, "data.context"),
        ]
        return [
            f"{where} names {name!r}, which is not in {key}{did_you_mean(name, known)}"
            for where, names, known, key in uses
            for name in names
            if name not in known
        ]

    def _conflicts(self) -> list[str]:
        data, ridge = self.data, self.model.engine == "ridge"
        columns = Counter(
            name.strip().casefold() for name in [data.date, data.market, *(n for n, _ in self.roles)] if name
        )
        labels = Counter(self.channel(name).label or name for name in {*self.media, *self.context})
        names = Counter(scenario.name for scenario in self.scenarios)
        has_priors = (
            self.experiments or self.experiment_file or any(c.roi and not c.like for c in self.channels.values())
        )
        counted = data.kpi_type == "conversions"
        new = [channel for channel in self.channels.values() if channel.like]
        margins = [scenario.margin or data.margin for scenario in self.scenarios]
        rules = {
            "`like` needs `roi`, the range that you expect of the new channel": any(not one.roi for one in new),
            "`like` must name a channel that has run": any(self.channel(one.like or "").like for one in new),
            "`margin` is a share of revenue, such as 0.4 for 40%": data.kpi_is_money
            and any((margin or 0) > 1 for margin in [data.margin, *margins]),
            "a scenario with the goal 'max_profit' needs `margin`, there or under [data]": any(
                scenario.goal == "max_profit" and not margin
                for scenario, margin in zip(self.scenarios, margins, strict=True)
            ),
            "model.pooling needs data.market": self.model.pooling == "partial" and not data.market,
            'a test in several markets needs pooling = "partial"': self.model.pooling != "partial"
            and any(len(test.markets) > 1 for test in self.experiments),
            "a file in designs needs `market`, since there are markets": data.market
            and not all(design.market for design in self.designs.values()),
            "a national channel needs data.market": self.national and not data.market,
            "the Ridge engine cannot use `long_term` or `reach`": ridge
            and any(channel.long_term or channel.reach for channel in self.channels.values()),
            "the Ridge engine cannot pool markets": ridge and self.model.pooling == "partial",
            "the Ridge engine cannot use experiments or ROI priors": ridge and has_priors,
            'data.value_per_conversion needs kpi_type = "conversions"': data.value_per_conversion and not counted,
            "server.work_pool needs server.api_url": self.server.work_pool and not self.server.api_url,
            "`scenarios` cannot be empty": not self.scenarios,
            "a span in model.exclude ends before it starts": any(first > last for first, last in self.model.exclude),
        }
        return [
            *(fault for fault, applies in rules.items() if applies),
            *(f"column {name!r} is given more than one role" for name, count in columns.items() if count > 1),
            *(f"two columns would both be shown as {name!r}" for name, count in labels.items() if count > 1),
            *(f"two scenarios are named {name!r}" for name, count in names.items() if count > 1),
        ]
