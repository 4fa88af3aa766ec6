"""Fetch a file or a folder from object storage, so that it can be read as any other."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from mixplan.ingest.files.grid import check_bytes, check_file_count
from mixplan.remote.outages import patiently
from mixplan.remote.storage import opened
from mixplan.schemas.address import Address


def download(address: Address, folder: Path, is_table: Callable[[str], bool]) -> Path:
    """Returns the file, or `folder` itself if the address names a folder."""
    return patiently(lambda: _download(address, folder, is_table))


def _download(address: Address, folder: Path, is_table: Callable[[str], bool]) -> Path:
    with opened(address) as (storage, path):
        found = storage.info(path)
        is_folder = found["type"] == "directory"
        entries = [entry for entry in storage.ls(path, detail=True) if entry["type"] == "file"] if is_folder else []
        entries = [entry for entry in entries if is_table(_name(entry["name"]))] if is_folder else [found]
        check_file_count(address, len(entries))
        check_bytes(str(address), sum(entry["size"] or 0 for entry in entries))
        for entry in entries:
            storage.get_file(entry["name"], str(folder / _name(entry["name"])))
    return folder if is_folder else folder / _name(found["name"])


def _name(path: str) -> str:
    return PurePosixPath(path.partition("?")[0]).name
