"""What a run came to in one market, and the error that the outcomes of all markets add up to."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from mixplan.schemas.problems import ALL, InputError, MixplanError, ModelRejectedError
from mixplan.words import listed


class Status(StrEnum):
    ACCEPTED = "accepted"
    SKIPPED = "skipped"
    REJECTED = "rejected"
    INVALID = "invalid"
    HELD = "held"
    FAILED = "failed"


# The statuses of a market that gets no result. The first that applies decides a run's exit code.
FAULTS = {
    Status.REJECTED: ModelRejectedError,
    Status.INVALID: InputError,
    Status.HELD: InputError,
    Status.FAILED: MixplanError,
}


@dataclass(frozen=True)
class Outcome:
    status: Status
    message: str = ""
    model_run_id: int | None = None
    refusals: tuple[str, ...] = ()  # of scenarios, in a market whose other plans were made
    traceback: str = ""  # of an error that nobody expected


Outcomes = Mapping[str, Outcome]  # by market


def statuses_of(outcomes: Outcomes, error: BaseException | None) -> set[Status]:
    """Those of the markets, and one for an error that none of them explains."""
    statuses = {outcome.status for outcome in outcomes.values()}
    if error and not statuses & FAULTS.keys():
        statuses.add(Status.INVALID if isinstance(error, InputError) else Status.FAILED)
    return statuses


def fault_of(outcomes: Outcomes) -> MixplanError | None:
    """What went wrong in some markets or scenarios, each thing said once."""
    markets: dict[str, list[str]] = {}
    for status in FAULTS:
        for market, outcome in outcomes.items():
            if outcome.status == status:
                lead = "The model is rejected, and makes no plan. " if status == Status.REJECTED else ""
                markets.setdefault(lead + outcome.message, []).append(market)
    for market, outcome in outcomes.items():
        for refusal in outcome.refusals:
            markets.setdefault(refusal, []).append(market)
    lines = [text if names == [ALL] else f"Market {listed(names, 20)}: {text}" for text, names in markets.items()]
    statuses = {outcome.status for outcome in outcomes.values()}
    kind = next((error for status, error in FAULTS.items() if status in statuses), InputError)
    return kind("\n".join(lines)) if lines else None
