"""How far a model can be relied on."""

from enum import StrEnum

LIKELY_GAIN = 0.8  # the chance of success that a plan needs to be relied on


class Verdict(StrEnum):
    """From the best to the worst."""

    RELY = "rely"
    CAREFUL = "careful"
    DO_NOT_RELY = "do_not_rely"

    @property
    def doubt(self) -> int:
        return list(Verdict).index(self)
