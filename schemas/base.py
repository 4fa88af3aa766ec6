"""What all settings have in common: frozen, strict about keys, and with errors a person can act on."""

import reprlib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    NonNegativeFloat,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from mixplan.schemas.address import Address
from mixplan.schemas.problems import InputError, Problem

# What to give instead, by the start of pydantic's name for the fault.
EXPECTED = {
    "greater_than_equal": "a number of at least {ge:g}",
    "greater_than": "a number above {gt:g}",
    "less_than_equal": "a number of at most {le:g}",
    "less_than": "a number below {lt}",
    "literal": "{expected}",
    "too_long": "at most {max_length}",
    "string_too_long": "at most {max_length} characters",
    "string_too_short": "some text",
    "string": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "date": "a date such as 2027-01-04",
    "tuple": "a list in square brackets",
    "dict": "a table of keys and values",
    "model": "a table of keys and values",
}


def location_of(text: Any, info: ValidationInfo) -> Path | Address:
    """A URL, or a path that is relative to the settings file."""
    if isinstance(text, Address) or Address.is_one(text):
        return Address.of(text)
    if not isinstance(text, str | Path):
        raise ValueError("give a path in quotes")
    return (Path((info.context or {}).get("folder", ".")) / Path(text).expanduser()).absolute()


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if not 0 < pair[0] < pair[1]:
        raise ValueError("give [low, high], with 0 < low < high")
    return pair


def is_signed(amount: Any) -> bool:
    """Whether it is text with a sign, which states a change and not a total."""
    return isinstance(amount, str) and amount.strip().startswith(("+", "-"))


def _reject_change(amount: Any) -> Any:
    if is_signed(amount):
        raise ValueError(f"{amount!r} is a change, which only `budget` takes. Give the total, without a sign")
    return amount


REJECT_CHANGE = BeforeValidator(_reject_change)
Money = Annotated[NonNegativeFloat, REJECT_CHANGE]
Location = Annotated[Path | Address, PlainValidator(location_of), PlainSerializer(str)]
Range = Annotated[tuple[float, float], AfterValidator(_ascending)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, values: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        unknown = [key for key in values if key not in known] if isinstance(values, dict) else []
        if unknown:
            raise ValueError("; ".join(f"unknown key {key!r}{did_you_mean(key, known)}" for key in unknown))
        return values

    @classmethod
    def parse(cls, values: dict[str, Any], source: str, folder: Path = Path()) -> Self:
        """Validate `values`, raising all problems as one InputError. Paths are relative to `folder`."""
        try:
            return cls.model_validate(values, context={"folder": folder})
        except ValidationError as error:
            issues = error.errors()
            # pydantic also finds a list too short when it has refused its items.
            parents = {issue["loc"][:depth] for issue in issues for depth in range(len(issue["loc"]))}
            causes = [issue for issue in issues if issue["type"] != "too_short" or issue["loc"] not in parents]
            raise InputError.of(_problem(issue, source) for issue in causes) from None


def _problem(issue: Mapping[str, Any], source: str) -> Problem:
    """In words about a settings file, where pydantic's are about Python's types."""
    kind, limits = issue["type"], issue.get("ctx", {})
    keys = [f"no. {part + 1}" if isinstance(part, int) else part for part in issue["loc"] if not _is_a_type(part)]
    where = " ".join([source, ".".join(keys).replace(".no. ", " no. ")]).strip()
    if kind == "value_error":
        return Problem(where, str(limits["error"]), "")
    if kind == "missing":
        return Problem(where, "missing", "Add it.")
    if kind == "too_short":
        return Problem(where, "empty", "Name at least one.")
    expected = next((words for start, words in EXPECTED.items() if kind.startswith(start)), "another value")
    given = "a URL" if "://" in str(issue["input"]) else reprlib.repr(issue["input"])  # which may hold a password
    found = "too many" if kind == "too_long" else f"{given} is not allowed"
    return Problem(where, found, f"Give {expected.format(**limits)}.")


def _is_a_type(part: str | int) -> bool:
    """Where a key allows several types, pydantic adds the one that it tried to the key's path."""
    return isinstance(part, str) and (part in ("str", "float") or part.startswith(("constrained-", "dict[")))


def did_you_mean(name: str, known: Any, closeness: float = 0.6) -> str:
    by_folded = {str(candidate).casefold(): str(candidate) for candidate in known}
    close = get_close_matches(str(name).casefold().strip(), by_folded, n=3, cutoff=closeness)
    return f" (did you mean {' or '.join(repr(by_folded[match]) for match in close)}?)" if close else ""
