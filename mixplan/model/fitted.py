"""A fitted model of one market. Every engine returns this, so nothing downstream asks which one ran."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from mixplan.history import History
from mixplan.model import equation
from mixplan.model.baseline.context import assume, at_reference_levels, context_terms
from mixplan.model.baseline.fitted import Baseline
from mixplan.model.effect import Media
from mixplan.model.effects import carry_over, drift
from mixplan.model.inputs import Inputs
from mixplan.model.threads import side_by_side
from mixplan.schemas.problems import InputError
from mixplan.schemas.settings import BASELINE_PARTS, Data

MULTIPLIERS = (0, 0.25, 0.5, 0.7, 0.8, 0.9, 1, 1.1, 1.2, 1.3, 1.5, 2)


class HistoryAlone(NamedTuple):
    """The lift that a test should have measured, according to a fit without any tests."""

    lift: float
    low: float
    high: float
    clashes: bool


@dataclass(frozen=True, eq=False)
class DataOnlyFit:
    """What a fit without any stated ROI range finds."""

    media: Media  # a few hundred draws
    level_is_known: bool
    clashes: dict[str, list[float]]  # by channel whose range it contradicts: the 90% interval of its ROI


@dataclass(frozen=True)
class Evidence:
    """How far an estimate can be trusted. What an engine cannot say is None. Lists are by paid channel."""

    ess: list[float] | None = None
    tail_ess: float | None = None
    rhat: float | None = None
    divergent: float | None = None
    national_ess: list[float] | None = None
    prior_roi: list[list[float]] | None = None  # 5th, 50th and 95th percentile
    prior_mean: list[float] | None = None  # of ROI
    level_is_known: bool = True  # false if the overall level of ROI rests on the default prior
    by_history: Sequence[HistoryAlone] = ()  # for each lift test
    history_roi: list[float] | None = None  # in a fit without any lift tests, if there are some
    data_only: DataOnlyFit | None = None  # if any channel that has run has a stated range


@dataclass(frozen=True, eq=False)
class Forecast:
    mean: np.ndarray  # [week]
    draws: np.ndarray  # [draw, week], with noise

    def columns(self, name: str, weeks: slice | np.ndarray) -> dict[str, np.ndarray]:
        return interval(name, self.draws[:, weeks], 0) | {name: self.mean[weeks]}


def interval(name: str, draws: np.ndarray, axis: int = -1) -> dict[str, np.ndarray]:
    """The mean and the central 90% interval, as columns."""
    low, high = np.quantile(draws, [0.05, 0.95], axis=axis)
    return {name: draws.mean(axis, dtype=float), f"{name}_low": low.astype(float), f"{name}_high": high.astype(float)}


def with_returns(table: pd.DataFrame, data: Data, value: float | pd.Series) -> pd.DataFrame:
    """A table of spend and ROI, with the cost of a conversion of that `value`, and with profit if there is a margin."""
    columns: dict[str, pd.Series | float] = {}
    if data.kpi_type == "conversions":
        ends = {"": "roi", "_low": "roi_high", "_high": "roi_low"}
        columns |= {f"cost_per_conversion{end}": value / table[roi].where(table[roi] > 0) for end, roi in ends.items()}
    if data.margin:
        columns |= {
            f"profit{end}": (data.margin * table[f"roi{end}"] - 1) * table["spend"] for end in ("", "_low", "_high")
        }
        columns["break_even_roi"] = 1 / data.margin
    return table.assign(**columns)


@dataclass(frozen=True, eq=False)
class Model:
    history: History
    media: Media
    baseline: Baseline
    evidence: Evidence

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs.of(self.history)

    @property
    def fitted_spend(self) -> np.ndarray:
        return self.history.spend[:, self.history.fitted].sum(1)

    @cached_property
    def contribution_draws(self) -> np.ndarray:
        """[paid channel, draw], over the fitted weeks."""
        return self._totals([1.0])[:, 0]

    def roi(self) -> pd.DataFrame:
        """For each paid channel, over the fitted weeks."""
        history, spend = self.history, self.fitted_spend
        per_spend = history.kpi_value / np.where(spend > 0, spend, np.nan)
        table = pd.DataFrame(
            {
                "channel": history.paid,
                "spend": spend,
                "contribution": self.contribution_draws.mean(1, dtype=float),
                **interval("roi", self.contribution_draws * per_spend[:, None]),
                "ess": np.where(spend > 0, self.evidence.ess or np.nan, np.nan),
            }
        )
        for name in history.newcomers:
            low, high = history.settings.channel(name).roi or (np.nan, np.nan)
            table.loc[table["channel"] == name, ["roi_low", "roi", "roi_high"]] = low, np.sqrt(low * high), high
        return with_returns(table, history.settings.data, history.kpi_value)

    def response_curves(self, multipliers: Sequence[float] = MULTIPLIERS) -> pd.DataFrame:
        """Each paid channel's contribution had all of its spend been scaled by each multiplier."""
        scales = np.array(multipliers, float, ndmin=1)
        if not (len(scales) and np.isfinite(scales).all() and (scales >= 0).all()):
            raise InputError(f"multipliers must be numbers from zero up, not {multipliers!r}")
        response = interval("response", self._totals(scales.tolist()))
        return pd.DataFrame(
            {
                "channel": np.repeat(self.history.paid, len(scales)),
                "multiplier": np.tile(scales, len(self.history.paid)),
                "spend": np.outer(self.fitted_spend, scales).ravel(),
                **{name: values.ravel() for name, values in response.items()},
            }
        )

    def baseline_terms(self) -> dict[tuple[str, str], np.ndarray]:
        """By kind and component, [week, term]: the terms that it has, and zeros in the others.

        A context column counts from its reference level, and the trend has what it adds at that level.
        """
        terms, context = self.baseline.terms(self.inputs), context_terms(self.history)
        owners = [
            *(("baseline", part) for part in self.baseline.parts),
            *(("context", term.column) for term in context),
        ]
        at_reference = np.append(np.zeros(len(self.baseline.parts)), at_reference_levels(self.history))
        components = dict.fromkeys([*(("baseline", part) for part in BASELINE_PARTS), *owners])
        parts = {name: (terms - at_reference) * [owner == name for owner in owners] for name in components}
        parts["baseline", "trend"] += at_reference
        return parts

    def contributions(self) -> pd.DataFrame:
        """Each week's KPI by component: trend, season, holidays, demand, context columns and channels."""
        history, baseline, components = self.history, self.baseline, {}
        for component, terms in self.baseline_terms().items():
            is_used = terms.any(0)
            spread = interval("contribution", terms[:, is_used] @ baseline.weights[:, is_used].T)
            components[component] = spread | {"contribution": terms @ baseline.mean}
        for channel, name in enumerate(history.settings.media):
            media, inputs = self.media.select([channel]), self.inputs.select([channel])
            batches = [equation.contributions(batch, inputs)[0] for batch in equation.in_batches(media, inputs)]
            draws = torch.cat(batches).numpy()
            spread = interval("contribution", draws[: len(baseline.weights)].T.copy())
            kind = "paid" if name in history.paid else "organic"
            components[kind, name] = spread | {"contribution": draws.mean(0, dtype=float)}
        expected = sum(columns["contribution"] for columns in components.values())
        trend = components["baseline", "trend"]  # which makes up for a sum that the KPI cannot be as low as
        trend |= {name: values + np.maximum(history.least_kpi - expected, 0) for name, values in trend.items()}
        frames = [
            pd.DataFrame({"week": history.weeks, "kind": kind, "component": name, **columns})[history.fitted]
            for (kind, name), columns in components.items()
        ]
        return pd.concat(frames, ignore_index=True)

    def fit(self) -> pd.DataFrame:
        """week, actual, fitted, fitted_low, fitted_high. Contributions add up to `fitted`."""
        history, weeks = self.history, self.history.fitted
        fitted = self._forecast_of_history.columns("fitted", weeks)
        return pd.DataFrame({"week": history.weeks[weeks], "actual": history.kpi[weeks], **fitted})

    @cached_property
    def _forecast_of_history(self) -> Forecast:
        return self.forecast(self.history.frame)

    def carryover(self) -> pd.DataFrame:
        """channel, lag, weight, weight_low, weight_high: the share of a week's effect that comes after each lag."""
        weights, media = carry_over.weights(self.media).numpy(), self.history.settings.media
        columns = {name: values.ravel() for name, values in interval("weight", weights, 1).items()}
        lags = np.arange(weights.shape[-1])
        return pd.DataFrame({"channel": np.repeat(media, len(lags)), "lag": np.tile(lags, len(media)), **columns})

    def forecast(self, frame: pd.DataFrame) -> Forecast:
        """The KPI in every week of a frame that continues or rewrites the history's."""
        history, baseline, inputs = self.history, self.baseline, Inputs.of(self.history, frame)
        terms = baseline.terms(inputs)
        # Media have more draws than the baseline. The mean uses all of them, on the mean baseline.
        mean_baseline = torch.tensor(terms @ baseline.mean)
        batches = equation.in_batches(self.media, inputs)
        kpi = torch.cat([equation.expected_kpi(mean_baseline, equation.contributions(b, inputs)) for b in batches])
        mean = kpi.mean(0).numpy()
        draws = kpi[: len(baseline.weights)].numpy() + (baseline.weights - baseline.mean) @ terms.T

        last = int(np.flatnonzero(history.fitted)[-1])
        lingering = baseline.lingering(len(frame), last, history.kpi[last] - mean[last])
        noise = baseline.noise(len(frame), last, history.kpi[last] - draws[:, last], history.seed)
        draws += noise + self._error_of_assumed_context(frame)
        draws[:, len(history.weeks) :] += self._error_of_todays_effectiveness(inputs)
        return Forecast((mean + lingering).clip(history.least_kpi), draws.clip(history.least_kpi))

    def _error_of_todays_effectiveness(self, inputs: Inputs) -> np.ndarray:
        """[draw, week after the history]: channels may go on getting better or worse."""
        media = self.media.select(draws=slice(len(self.baseline.weights)))
        ahead = inputs.only(slice(len(self.history.weeks), None))
        if "volatility" not in media.parameters or not (weeks := ahead.wanted_ages.shape[1]):
            return np.zeros(())
        change = drift.further_change(media, weeks, self.history.seed) - 1
        return (equation.contributions(media, ahead).numpy() * change).sum(0)

    def _error_of_assumed_context(self, frame: pd.DataFrame) -> np.ndarray:
        """[draw, week]: where the frame leaves context blank, it may turn out otherwise than assumed."""
        history, weights = self.history, self.baseline.weights
        errors = np.zeros((len(frame), len(weights)))
        for index, term in enumerate(context_terms(history), start=len(self.baseline.parts)):
            shocks = np.random.default_rng([history.seed, index]).standard_normal(errors.shape)
            is_assumed = np.isnan(term.values(frame))[:, None]
            errors += np.where(is_assumed, shocks * assume(term, history, len(frame)).error * weights[:, index], 0)
        return errors.T

    def _totals(self, multipliers: Sequence[float]) -> np.ndarray:
        """[paid channel, multiplier, draw]: contribution over the fitted weeks, had all spend been multiplied."""

        def of_channel(channel: int) -> torch.Tensor:
            inputs, batches = self.inputs.select([channel]).only(self.history.fitted), []
            scaled = {factor: inputs.scaled(factor) for factor in multipliers}
            for media in equation.in_batches(self.media.select([channel]), inputs):
                adstock = equation.carried(media, inputs)
                by_week = (equation.contributions(media, scaled[factor], adstock * factor) for factor in multipliers)
                batches.append(torch.cat([contributions.sum(-1) for contributions in by_week]))
            return torch.cat(batches, 1)

        return torch.stack(side_by_side(of_channel, range(len(self.history.paid)))).double().numpy()
