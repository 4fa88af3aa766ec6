"""Object storage by its URL. Credentials come from the environment, as the provider's own tools read them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import fsspec

from mixplan.remote.outages import optional_module, patiently
from mixplan.schemas.address import Address
from mixplan.schemas.problems import InputError, MixplanError, OutageError

# By protocol. S3 makes few tries of its own, since `patiently` makes more, and a local folder is made if it is missing.
OPTIONS: dict[str | None, dict] = {
    "s3": {"config_kwargs": {"retries": {"max_attempts": 1}}},
    None: {"auto_mkdir": True},
}


@contextmanager
def opened(address: Address) -> Iterator[tuple[fsspec.AbstractFileSystem, str]]:
    """The file system, and the address's path in it."""
    url = address.resolved()
    protocol, _ = fsspec.core.split_protocol(url)
    if protocol and protocol not in fsspec.available_protocols():
        raise InputError(f"{address} is not in object storage. For a database, set `url` with `table` or `query`.")
    if protocol == "s3":
        optional_module("s3fs", "s3")
        if "@" in url.removeprefix("s3://").partition("?")[0] and ":" in url.removeprefix("s3://"):
            raise InputError(f"Leave the keys out of {address}, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    options = OPTIONS.get(protocol, {})
    try:
        yield fsspec.core.url_to_fs(url, skip_instance_cache=True, **options)
    except MixplanError:
        raise
    except FileNotFoundError:
        raise InputError(f"{address} does not exist.") from None
    except Exception as error:  # each provider's library has errors of its own
        said = address.scrubbed(error)
        if isinstance(error, PermissionError | ImportError | ValueError) or "Credential" in type(error).__name__:
            raise InputError(f"{address} cannot be used: {said}") from None
        raise OutageError(f"{address} is not available: {said}") from None


def upload(files: Mapping[str, Path], folder: Address) -> None:
    """By their names within the folder. Other files there are left alone."""

    def send() -> None:
        with opened(folder) as (storage, root):
            for name, path in files.items():
                storage.put_file(str(path), f"{root.rstrip('/')}/{name}")

    patiently(send)
