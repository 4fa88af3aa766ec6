"""What every use of another system shares: an optional library, and patience with an outage."""

import logging
from collections.abc import Callable
from importlib import import_module
from types import ModuleType

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from mixplan.schemas.problems import InputError, OutageError

PATIENCE = 30  # seconds, after which an outage counts as lasting


log = logging.getLogger(__name__)


def optional_module(name: str, extra: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            f"This needs the optional extra `{extra}`. In mixplan's folder, run: pip install '.[{extra}]'"
        ) from None


def patiently[Result](work: Callable[[], Result]) -> Result:
    """Tries again while `work` raises OutageError, and at least once."""
    is_over = stop_after_delay(PATIENCE)
    retrying = Retrying(
        retry=retry_if_exception_type(OutageError),
        wait=wait_exponential(max=8),
        stop=lambda state: state.attempt_number > 1 and is_over(state),
        before_sleep=lambda state: log.info("Trying again: %s", state.outcome and state.outcome.exception()),
        reraise=True,
    )
    return retrying(work)
