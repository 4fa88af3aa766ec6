"""One verdict from all findings: the worst that any of them allows."""

from dataclasses import dataclass, field

import pandas as pd

from mixplan.judging import findings
from mixplan.judging.checks import run_checks
from mixplan.judging.evidence import channel_evidence
from mixplan.judging.findings import Finding
from mixplan.judging.stress import Stress, stress
from mixplan.model.baseline.decompose import Decomposition
from mixplan.model.fitted import Model
from mixplan.model.threads import one_thread
from mixplan.schemas.verdict import Verdict

GROUNDS = ("placebo", "unseen_weeks", "lift_tests", "follows_sales", "evidence")  # that are quoted for `rely`


@dataclass(frozen=True, eq=False)
class Judgement:
    """Of one market's model. A model that fails a check is not stressed, and its last two tables are empty."""

    verdict: str  # rely, careful or do_not_rely
    reasons: list[str]  # the gravest first
    next_step: str
    channels: pd.DataFrame = field(repr=False)  # channel, evidence, reason
    checks: pd.DataFrame = field(repr=False)
    tests: pd.DataFrame = field(repr=False)  # a row for each finding
    variants: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)  # each channel under each variant
    lift_tests: pd.DataFrame = field(default_factory=pd.DataFrame, repr=False)

    @property
    def is_rejected(self) -> bool:
        return bool(self.checks["grade"].eq("fail").any())


def judge(
    models: list[Model], decompositions: list[Decomposition] | None = None, thorough: bool = False
) -> list[Judgement]:
    """For one market, or for pooled regions."""
    with one_thread():
        checks = {model: run_checks(model) for model in models}
        sound = [model for model in models if not checks[model]["grade"].eq("fail").any()]
        stressed = dict(zip(sound, stress(models, sound, decompositions, thorough), strict=True)) if sound else {}
        return [
            _stressed(stressed[model], checks[model]) if model in stressed else _rejected(model, checks[model])
            for model in models
        ]


def _stressed(result: Stress, checks: pd.DataFrame) -> Judgement:
    channels = channel_evidence(result, findings.has_something_to_go_on(result))
    found = [
        *findings.of_checks(checks, result.model.evidence),
        *(finding for test in findings.FINDINGS for finding in test(result)),
        *findings.of_evidence(result, channels),
    ]
    variants = [one.channels.assign(test_name=one.variant.test, variant=one.variant.name) for one in result.varied]
    tables = {"variants": pd.concat(variants, ignore_index=True), "lift_tests": result.lift_tests}
    return _concluded(found, channels=channels, checks=checks, **tables)


def _rejected(model: Model, checks: pd.DataFrame) -> Judgement:
    channels = pd.DataFrame({"channel": model.history.paid, "evidence": "assumed", "reason": "The model is rejected."})
    return _concluded([*findings.of_checks(checks, model.evidence)], channels=channels, checks=checks)


def _concluded(found: list[Finding], **tables: pd.DataFrame) -> Judgement:
    found = sorted(found, key=lambda finding: -finding.allows.doubt)
    verdict = found[0].allows
    if verdict == Verdict.RELY:
        quoted = [finding for finding in found if finding.test_name in GROUNDS]
        next_step = "Follow the plan."
    else:
        quoted = [
            finding for finding in found if finding.allows != Verdict.RELY or finding.test_name == "follows_sales"
        ]
        next_step = found[0].advice
    tests = pd.DataFrame(found).astype({"allows": "str", "value": float})
    return Judgement(str(verdict), [finding.message for finding in quoted], next_step, tests=tests, **tables)
