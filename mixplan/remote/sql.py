"""A connection to a database by its URL, whose errors come out plain and free of secrets."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy
from sqlalchemy import exc

from mixplan.remote.outages import optional_module
from mixplan.schemas.address import Address
from mixplan.schemas.problems import InputError, MixplanError, OutageError

# A server that has vanished without a word must not hold a run for ever.
POSTGRES_TIMEOUTS = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}
# Drivers raise one kind of error for an outage and for these, which no patience mends.
REFUSED = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba|permission denied|access denied|no such |syntax",
    re.IGNORECASE,
)


@contextmanager
def connected(address: Address) -> Iterator[sqlalchemy.Connection]:
    """Whatever is not committed is rolled back."""
    engine = _engine(address)
    driver = engine.dialect.loaded_dbapi
    try:
        with engine.connect() as connection:
            yield connection
    except (exc.SQLAlchemyError, driver.Error) as error:
        cause = getattr(error, "orig", error)
        is_outage = isinstance(cause, driver.OperationalError | driver.InterfaceError)
        raise _fault(address, cause, is_outage and not REFUSED.search(str(cause))) from None
    finally:
        engine.dispose()


def _fault(address: Address, cause: Exception, is_outage: bool) -> MixplanError:
    said = address.scrubbed(str(cause).partition("\nLINE")[0])
    if is_outage:
        return OutageError(f"The database {address} is not available. It says: {said}")
    return InputError(f"The database {address} refuses. It says: {said}")


def _engine(address: Address) -> sqlalchemy.Engine:
    written = address.with_escaped_password()
    try:
        url = sqlalchemy.make_url(written)
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            optional_module("psycopg", "postgres")
            url = url.set(drivername="postgresql+psycopg", query=POSTGRES_TIMEOUTS | dict(url.query))
        if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():  # or it would be created
            raise InputError(f"There is no SQLite file at {address}.")
        return sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    except InputError:
        raise
    except exc.NoSuchModuleError, ImportError:
        raise InputError(f"No driver for {address} is installed. Install its SQLAlchemy dialect.") from None
    except exc.ArgumentError, ValueError:
        raise InputError(f"{address} is not a database URL such as postgresql://user:password@host:5432/db.") from None
