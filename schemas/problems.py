"""What is wrong with a user's input, and the errors that end a command."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from mixplan.words import count, listed

ALL = "all"  # the market of a project without markets
SHOWN_PROBLEMS = 40
# The remedies for held data.
ACCEPT_COMMAND = "run `mixplan run --accept-data`"
ACCEPT = f"Correct it, or if it is right, {ACCEPT_COMMAND}."
REPLACE = (
    "Correct it, or deliver the whole history in the new form. "
    "`mixplan run --replace-history` forgets the stored weeks, and keeps only the source's."
)


@dataclass(frozen=True)
class Problem:
    """One thing to put right. Without a market, it concerns the whole project."""

    where: str
    found: str
    remedy: str
    market: str | None = None

    def in_market(self, market: str) -> Problem:
        return replace(self, market=market)

    def __str__(self) -> str:
        market = "" if self.market in (None, ALL) else f"market {self.market}, "
        return f"{market}{self.where}: {self.found}. {self.remedy}".strip()


class MixplanError(Exception):
    """An expected failure, shown to the user without a traceback."""

    exit_code = 1


class InputError(MixplanError, ValueError):
    """Bad or held input, bad settings, or an impossible request."""

    exit_code = 2
    problems: tuple[Problem, ...] = ()

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> InputError:
        """The first problem leads, so callers put root causes first. One that many markets share is said once."""
        problems = tuple(problems)
        markets: dict[Problem, list[str]] = {}
        for problem in dict.fromkeys(problems):
            markets.setdefault(replace(problem, market=None), []).append(problem.market or ALL)
        first, *others = (str(problem.in_market(listed(names, 4))) for problem, names in markets.items())
        if len(others) > SHOWN_PROBLEMS:
            others[SHOWN_PROBLEMS:] = [f"and {count(len(others) - SHOWN_PROBLEMS, 'more problem')}"]
        error = cls("\n- ".join([f"{first}\nAlso:", *others]) if others else first)
        error.problems = problems
        return error


class OutageError(MixplanError):
    """Another system does not answer. The same request may succeed later."""


class ModelRejectedError(MixplanError):
    """A model failed a check, so no plan is made from it."""

    exit_code = 3
