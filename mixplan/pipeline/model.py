"""From accepted observations to stored, judged models. A market's model is named by the run that fitted it."""

from dataclasses import dataclass
from functools import partial

from mixplan.history import History
from mixplan.judging.verdict import judge
from mixplan.model.baseline.decompose import Decomposition, decompose
from mixplan.model.engines import fit_groups, fit_models
from mixplan.model.storage import dump_model, load_model
from mixplan.pipeline.each import Each, Markets, Work, succeeded
from mixplan.pipeline.run import Progress, Run
from mixplan.schemas.outcomes import Outcome, Status
from mixplan.schemas.settings import Settings
from mixplan.tables import Tables, component_tables, judged_tables
from mixplan.warehouse.journal import Journal
from mixplan.warehouse.models import ModelStore


@dataclass(frozen=True, eq=False)
class Decomposed:
    history: History
    decomposition: Decomposition


def decompose_markets(histories: Progress[History], journal: Journal, each: Each) -> Progress[Decomposed]:
    jobs = (((market,), partial(decompose, history)) for market, history in histories.ready.items())
    ready, ended = {}, dict(histories.ended)
    for (market,), decomposition in succeeded(each(jobs), ended):
        journal.write(component_tables(histories.ready[market], decomposition))
        ready[market] = Decomposed(histories.ready[market], decomposition)
    return Progress(dict(sorted(ready.items())), ended)  # workers finish in any order


def fit_markets(
    decomposed: Progress[Decomposed], settings: Settings, models: ModelStore, run_id: int, each: Each
) -> Progress[int]:
    groups = fit_groups(decomposed.ready, settings)
    jobs = ((group, partial(_fit_and_dump, [decomposed.ready[market] for market in group])) for group in groups)
    ended = dict(decomposed.ended)
    for group, stored in succeeded(each(jobs), ended):
        for market, model in zip(group, stored, strict=True):
            models.put(run_id, market, model)
    return Progress({market: run_id for market in decomposed.ready if market not in ended}, ended)


def check_markets(run: Run, fitted: Progress[int], decomposed: Progress[Decomposed], each: Each) -> Progress[int]:
    def job(group: Markets) -> Work:
        stored = [run.models.get(run.id, market) for market in group]
        return partial(_tables_of, stored, [decomposed.ready[market].decomposition for market in group])

    jobs = ((group, job(group)) for group in fit_groups(fitted.ready, run.project.settings))
    ended = dict(fitted.ended)
    for group, results in succeeded(each(jobs), ended):
        for market, tables in zip(group, results, strict=True):
            run.journal.write(tables)
            if len(failures := tables["model_checks"].query("grade == 'fail'")["message"]):
                ended[market] = Outcome(Status.REJECTED, " ".join(failures), run.id)
    return Progress({market: run_id for market, run_id in fitted.ready.items() if market not in ended}, ended)


def _fit_and_dump(group: list[Decomposed]) -> list[bytes]:
    models = fit_models([market.history for market in group], [market.decomposition for market in group])
    return [dump_model(model) for model in models]


def _tables_of(stored: list[bytes], decompositions: list[Decomposition]) -> list[Tables]:
    """From the stored arrays, so that what is published is what a later plan will load."""
    models = [*map(load_model, stored)]
    return [*map(judged_tables, models, judge(models, decompositions), strict=True)]
