"""A table of regions, and a test that has been designed on one."""

from datetime import date
from typing import Self

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveFloat, model_validator

from mixplan.schemas.base import Section
from mixplan.schemas.source import Source

DESIGNS = "designs"  # the folder beside the settings, with a file for each test

Day = date  # `date` is also the name of a key


class RegionalSource(Source):
    date: str
    """The column of dates, one row a day or a week for each region."""
    region: str | None = None
    """The column that names the region."""
    kpi: str
    """The column of the KPI."""
    spend: str | None = None
    """The column of the tested channel's spend."""


class DesignRequest(Section):
    days: int = Field(ge=1, le=366)
    max_share: float = Field(gt=0, lt=1)
    power: float = Field(ge=0.5, lt=1)


class AnalysisRequest(Section):
    start: Day
    end: Day
    spend: float | None = None


class StoredDesign(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    channel: str
    """The paid channel that is tested."""
    market: str | None = None
    """The market whose regions these are, in a project with markets."""
    treated: tuple[str, ...] = Field(min_length=1)
    """The regions in which spend changes."""
    start: Day
    """First day of the changed spend."""
    end: Day
    """Its last day."""
    measured_until: Day
    """Last day counted in the lift."""
    spend_change: float
    """Total spend that the test adds (negative if it withholds some)."""
    weekly_spend: NonNegativeFloat
    """The channel's spend over all regions in each week of the test, at which plans hold it."""
    detectable_lift: PositiveFloat
    """As a share of the treated regions' KPI."""
    data: RegionalSource

    @model_validator(mode="after")
    def _is_a_test(self) -> Self:
        if not self.start <= self.end <= self.measured_until:
            raise ValueError("`start`, `end` and `measured_until` must be in that order")
        if not (self.spend_change and self.data.region and (self.data.path or self.data.url)):
            raise ValueError("a design needs a `spend_change`, and its data a `region` and a `path` or `url`")
        return self
