"""The one interface to estimation: histories and their decompositions in, a Model for each out."""

from collections.abc import Iterable
from importlib import import_module

from mixplan.history import History
from mixplan.model.baseline.decompose import Decomposition, decompose
from mixplan.model.fitted import Model
from mixplan.model.newcomers import with_newcomers
from mixplan.model.threads import one_thread
from mixplan.schemas.settings import Settings

ENGINES = {"bayesian": "mixplan.model.bayesian.engine", "ridge": "mixplan.model.ridge.engine"}  # imported when used


def fit_groups(markets: Iterable[str], settings: Settings) -> list[tuple[str, ...]]:
    """The markets that share a fit: all of them if they are pooled, and otherwise each alone."""
    groups = [tuple(markets)] if settings.model.pooling == "partial" else [(market,) for market in markets]
    return [group for group in groups if group]


def fit_models(histories: list[History], decompositions: list[Decomposition] | None = None) -> list[Model]:
    """Fit one market, or several regions as one pooled model."""
    engine = import_module(ENGINES[histories[0].settings.model.engine])
    with one_thread():
        models = engine.fit(histories, decompositions or [*map(decompose, histories)], histories[0].seed)
        return [*map(with_newcomers, models)]
