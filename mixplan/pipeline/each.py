"""Do one piece of work for each market or group of markets, here or on other workers."""

import errno
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

from mixplan.schemas.outcomes import Outcome, Status
from mixplan.schemas.problems import InputError, MixplanError
from mixplan.schemas.settings import Settings

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

Markets = tuple[str, ...]
Work = Callable[[], Any]  # takes and gives plain data, so that any worker can be sent it
Jobs = Iterable[tuple[Markets, Work]]
Each = Callable[[Jobs], Iterator[tuple[Markets, Any]]]  # gives each job's result, or the Outcome of its failure
Workers = Callable[[Settings, int], AbstractContextManager[Each]]  # for so many markets


def attempt(work: Work) -> Any:
    try:
        return work()
    except MixplanError as error:
        return Outcome(Status.INVALID if isinstance(error, InputError) else Status.FAILED, str(error))
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:  # Prophet writes temporary files
            return Outcome(Status.FAILED, f"A temporary file could not be written: {error.strerror}. Make room.")
        message = f"An unexpected {type(error).__name__}: {error}. Its traceback is in .mixplan/errors.log."
        return Outcome(Status.FAILED, message, traceback=traceback.format_exc())


def in_turn(jobs: Jobs) -> Iterator[tuple[Markets, Any]]:
    return ((markets, attempt(work)) for markets, work in jobs)


def succeeded(results: Iterator[tuple[Markets, Any]], ended: dict[str, Outcome]) -> Iterator[tuple[Markets, Any]]:
    """The results of the jobs that succeeded. The others' markets are added to `ended`."""
    for markets, result in results:
        if isinstance(result, Outcome):
            ended |= dict.fromkeys(markets, result)
        else:
            yield markets, result
