"""What planned spend returns: the equation, from the plan's first week until its last spend has died away."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from mixplan.model import equation
from mixplan.model.effect import Media
from mixplan.model.effects import long_term
from mixplan.model.fitted import Model
from mixplan.model.inputs import Inputs
from mixplan.model.threads import side_by_side
from mixplan.planning.period import Period
from mixplan.schemas.scenario import Horizon

SEARCH_CELLS = 2_000_000  # lines x draws x weeks held at once
FEWEST_DRAWS = 100

Totals = Callable[[Tensor], Tensor]  # each spend over the plan [line] -> its response [line, draw]


@dataclass(frozen=True, eq=False)
class Response:
    """Spend from before the plan carries into it, and business as usual resumes after it, whatever is planned.

    Were nothing spent afterwards, the last weeks' carry-over would meet no saturation, and seem to be worth more.
    """

    media: Media
    unplanned: Inputs  # the weeks that carry in, the plan's with no spend, and the tail; the last two are wanted
    value: np.ndarray  # [line]: money per unit of the KPI

    @classmethod
    def of(cls, models: list[Model], periods: list[Period], horizon: Horizon = "total") -> Response:
        paid = [range(len(model.history.paid)) for model in models]
        media = equation.joined([model.media.select(lines) for model, lines in zip(models, paid, strict=True)])
        media, inputs = long_term.short_term_only(media) if horizon == "short" else media, []
        for period, lines in zip(periods, paid, strict=True):
            tail = period.forecast_tail(media.lags - 1)
            frame = period.frame(np.pad(tail, ((0, 0), (period.weeks, 0))))
            unplanned = Inputs.of(period.history, frame, torch.float64).select(lines)
            inputs.append(unplanned.between(period.before.shape[1] - media.lags, len(frame)))
        value = np.repeat([model.history.kpi_value for model in models], [len(lines) for lines in paid])
        return cls(media.double(), Inputs.joined(inputs).only(slice(media.lags, None)), value)

    @property
    def first(self) -> int:
        """The place of the plan's first week among the inputs'."""
        return self.unplanned.spend.shape[1] - self.unplanned.wanted_ages.shape[1]

    def __call__(self, spend: Tensor, counted: int | None = None) -> Tensor:
        """Spend [line, week] -> [line, draw]. `counted` cuts the sum off after that many weeks."""
        return equation.contributions(self._counting(counted), self._with(spend))[..., :counted].sum(-1)

    def of_line(self, line: int) -> Response:
        return Response(self.media.select([line]), self.unplanned.select([line]), self.value[[line]])

    def exact(self, *spends: np.ndarray, counted: int | None = None) -> np.ndarray:
        """[plan, line, draw], over all draws and a line at a time."""

        def of_line(line: int) -> list[np.ndarray]:
            alone = self.of_line(line)
            return [alone(torch.tensor(spend[[line]]), counted)[0].numpy() for spend in spends]

        return np.stack(side_by_side(of_line, range(len(self.value))), 1)

    def measure_marginal_roi(self, spend: np.ndarray, increment: np.ndarray) -> np.ndarray:
        """[line]: the mean return on an `increment` of `spend`, both [line, week], by a forward difference."""
        before, after = self.exact(spend, spend + increment).mean(-1)
        return (after - before) / increment.sum(1) * self.value

    def thinned(self, cells: int = SEARCH_CELLS) -> Response:
        """With as many draws as a search can afford."""
        draws = max(FEWEST_DRAWS, cells // self.unplanned.wanted_ages.numel())
        return replace(self, media=self.media.select(draws=slice(draws)))

    def along(self, committed: np.ndarray, pattern: np.ndarray, counted: int | None = None) -> Totals:
        """The fast path, for when what is not committed follows `pattern`: carry-over is worked out once."""
        fixed, shares = torch.tensor(committed), torch.tensor(pattern)
        media = self._counting(counted)
        start = equation.carried(media, self._with(fixed))
        direction, booked = equation.carried(media, self._with(fixed + shares)) - start, fixed.sum(1)

        def response(totals: Tensor) -> Tensor:
            free = (totals - booked).clamp_min(0)[:, None]
            inputs, adstock = self._with(fixed + free * shares), start + direction * free[..., None]
            return equation.contributions(media, inputs, adstock)[..., :counted].sum(-1)

        return response

    def steady(self, weeks: int) -> Totals:
        """The curves alone: even spend, kept up until its carry-over has settled and adstock equals exposure."""
        media = self._counting(None)

        def response(totals: Tensor) -> Tensor:
            even = self._with(totals[:, None].expand(-1, weeks) / weeks).only(slice(self.first, self.first + 1))
            exposure = equation.effective_exposure(media, even)
            adstock = exposure[..., self.first : self.first + weeks].mean(-1, keepdim=True)
            return weeks * equation.contributions(media, even, adstock.expand_as(self.media["ceiling"]))[..., 0]

        return response

    def half_saturation(self) -> np.ndarray:
        """[line]: the weekly spend about which its curve bends."""
        exposure = self.media["half_saturation"][..., 0].median(1).values
        return (exposure * self.unplanned.unit_cost[:, self.first]).numpy()

    def _counting(self, weeks: int | None) -> Media:
        """Without a limit, the long term counts whole, although it goes on beyond the tail."""
        return long_term.brought_forward(self.media) if weeks is None else self.media

    def _with(self, spend: Tensor) -> Inputs:
        tail = self.unplanned.spend.shape[1] - self.first - spend.shape[1]
        return self.unplanned.adding(pad(spend, (self.first, tail)))
