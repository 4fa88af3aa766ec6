"""The same history under other assumptions: a wider prior, without a context column, or with another seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mixplan.history import History
from mixplan.model.baseline.context import context_terms
from mixplan.model.baseline.decompose import Decomposition, decompose
from mixplan.model.bayesian.engine import Fit
from mixplan.model.engines import fit_models
from mixplan.model.fitted import Model

WIDER_PRIOR, WIDTH = "a wider prior", 2.0
QUICK_LEARNING = (12, 6)  # iterations of the baseline's optimiser, in each round
MOST_DROPPED = 4  # context columns that the quick tests try, so that their time does not grow with the file's width
MORE_SEEDS = 4


@dataclass(frozen=True, eq=False)
class Variant:
    """What changes from `before` to `after` is the variant's doing. Each has a model for every pooled region."""

    test: str  # prior, context or seed
    name: str  # the column that is left out, or what is used in place of the settings
    before: list[Model]
    after: list[Model]

    @property
    def phrase(self) -> str:
        return f"{'without' if self.test == 'context' else 'with'} {self.name}"


def quick_fit(
    histories: list[History], decompositions: list[Decomposition] | None = None, prior_width: float = 1.0
) -> list[Model]:
    """The most likely Bayesian model, whichever engine the settings name."""
    decompositions = decompositions or [decompose(history) for history in histories]
    return Fit(histories, decompositions, prior_width, QUICK_LEARNING).most_likely()


def quick_variants(models: list[Model], decompositions: list[Decomposition]) -> Iterator[Variant]:
    histories = [model.history for model in models]
    before = quick_fit(histories, decompositions)
    yield Variant("prior", WIDER_PRIOR, before, quick_fit(histories, decompositions, WIDTH))
    for column in _by_influence(models)[:MOST_DROPPED]:
        after = quick_fit(_each(_without, histories, column), decompositions)
        yield Variant("context", column, before, after)


def thorough_variants(models: list[Model], decompositions: list[Decomposition]) -> Iterator[Variant]:
    histories = [model.history for model in models]
    if histories[0].settings.model.engine == "bayesian":
        yield Variant("prior", WIDER_PRIOR, models, Fit(histories, decompositions, WIDTH).sampled(histories[0].seed))
    for column in _by_influence(models):
        yield Variant("context", column, models, fit_models(_each(_without, histories, column), decompositions))
    for step in range(1, MORE_SEEDS + 1):
        seed = (histories[0].settings.model.seed + step) % 2**32
        yield Variant("seed", f"seed {seed}", models, fit_models(_each(_with_seed, histories, seed), decompositions))


def _each(change: Callable[..., History], histories: list[History], value: object) -> list[History]:
    return [change(history, value) for history in histories]


def _without(history: History, column: str) -> History:
    """A constant column gives no term."""
    return replace(history, frame=history.frame.assign(**{column: 0.0}))


def _with_seed(history: History, seed: int) -> History:
    model = history.settings.model.model_copy(update={"seed": seed})
    return replace(history, settings=history.settings.model_copy(update={"model": model}))


def _by_influence(models: list[Model]) -> list[str]:
    """The context columns, from the one that moves the KPI most."""
    variance: dict[str, float] = {}
    for model in models:
        first = len(model.baseline.parts)
        effects = (model.baseline.terms(model.inputs) * model.baseline.mean)[model.history.fitted, first:]
        for term, moved in zip(context_terms(model.history), np.var(effects, 0), strict=True):
            variance[term.column] = variance.get(term.column, 0) + moved
    return sorted(variance, key=lambda column: -variance[column])
