"""The settings of where and when runs take place, and of who hears of them. None of them changes a result."""

from datetime import datetime
from typing import Annotated, Any, Literal, get_args
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, field_validator

from mixplan.schemas.address import Address, Url
from mixplan.schemas.base import Location, Section
from mixplan.schemas.source import TimeZone

Trouble = Literal["held", "invalid", "rejected", "failed", "stale", "do_not_rely"]


class Schedule(Section):
    cron: str = "0 6 * * 1"
    """When `mixplan serve` starts the weekly run: minute, hour, day, month and weekday."""
    timezone: TimeZone = "UTC"
    """The time zone of `cron`, which also decides whether a week has ended."""

    def now(self) -> datetime:
        return datetime.now(ZoneInfo(self.timezone))


class Server(Section):
    host: str = "127.0.0.1"
    """Where `mixplan serve` listens. Anything but loopback needs `PREFECT_SERVER_API_AUTH_STRING`."""
    port: int = Field(4200, ge=1, le=65535)
    """Its port."""
    api_url: str | None = None
    """An existing Prefect server to use instead of the project's own."""
    work_pool: str | None = None
    """A process work pool on that server, whose workers then run the flows."""

    @field_validator("api_url")
    @classmethod
    def _has_no_password(cls, url: str | None) -> str | None:
        if url and "@" in url:
            raise ValueError("leave the user and password out, and set PREFECT_API_AUTH_STRING in their place")
        return url


class Dask(Section):
    workers: int = Field(1, ge=1, le=1024)
    """Local processes that fit separate markets."""
    address: str | None = None
    """The scheduler of an existing cluster to use instead."""
    wait_seconds: int = Field(600, ge=1)
    """How long a run waits while the cluster has no worker, before it fails."""


class Publish(Section):
    url: Url | None = None
    """A PostgreSQL database that gets the tables and views too, such as `postgresql://mixplan:${PASSWORD}@host/db`."""
    schema_name: str = Field("mixplan", alias="schema", pattern=r"^[^\x00]{1,63}$")
    """The schema there. It is created if it is missing."""
    path: Location | None = None
    """A folder that gets a copy of the report and of the latest results as Parquet, such as `s3://bucket/mixplan`."""
    keep_models: int = Field(13, ge=1)
    """How many accepted weekly runs keep their stored models, which a new plan needs. Results are always kept."""


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | Address) else value


class Alerts(Section):
    urls: Annotated[tuple[Url, ...], BeforeValidator(_as_list)] = ()
    """Chat webhooks or email servers that are told of trouble. Without any, nothing is sent."""
    on: Annotated[tuple[Trouble, ...], BeforeValidator(_as_list)] = get_args(Trouble)
    """What to tell of. By default all of `held`, `invalid`, `rejected`, `failed`, `stale` and `do_not_rely`."""
    summary: bool = False
    """Also send the summary of each accepted weekly run."""
