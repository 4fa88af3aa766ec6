"""One market's fault stops no other, and all faults add up to one error."""

from mixplan.pipeline.each import in_turn, succeeded
from mixplan.schemas.outcomes import Outcome, Status, fault_of
from mixplan.schemas.problems import InputError


def refuse():
    raise InputError("Too short.")


def test_faults_become_outcomes_and_the_unexpected_one_keeps_its_traceback():
    ended = {}
    jobs = [(("a", "b"), refuse), (("c",), lambda: 1 / 0), (("d",), lambda: "fitted")]
    assert list(succeeded(in_turn(jobs), ended)) == [(("d",), "fitted")]
    assert [outcome.status for outcome in ended.values()] == [Status.INVALID, Status.INVALID, Status.FAILED]
    assert "1 / 0" in ended["c"].traceback
    fault = fault_of(ended | {"d": Outcome(Status.ACCEPTED)})
    assert fault.exit_code == 2
    assert str(fault).startswith("Market a and b: Too short.\nMarket c: An unexpected ZeroDivisionError")
