"""Run the estimators on a series, or on one channel of a fitted model, and say what they support."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike

from mixplan.carryover import estimators
from mixplan.carryover.series import Series, held_out_errors, shortest_good_lag
from mixplan.model.fitted import Model, interval
from mixplan.model.inference.diagnostics import Draws
from mixplan.model.inference.samplers import sample_batched
from mixplan.model.inputs import exposure_of
from mixplan.model.threads import one_thread
from mixplan.schemas.base import did_you_mean
from mixplan.schemas.problems import InputError
from mixplan.schemas.settings import MAX_LAG

MIN_PERIODS, MAX_PERIODS = 24, 20_000
LONGEST_LAG, PERIODS_PER_LAG = 30, 8  # of the lags that are tried when none is given
SURE = 0.8


@dataclass(frozen=True, eq=False)
class Carryover:
    max_lag: int
    kernels: pd.DataFrame  # method, lag, weight, weight_low, weight_high; each kernel sums to one
    parameters: pd.DataFrame  # parameter, value, value_low, value_high, ess; of the parametric model
    held_out: pd.DataFrame  # max_lag, rmse
    advice: str


def discover_carryover(
    spend: ArrayLike, response: ArrayLike, max_lag: int | None = None, controls: ArrayLike | None = None, seed: int = 0
) -> Carryover:
    """For any evenly spaced series. `controls` [period, column] are other drivers; a blank response is skipped."""
    x, y, others = _arrays(spend, response, controls)
    room = int(np.isfinite(y).sum()) - others.shape[1]
    if max_lag is not None and not 0 <= max_lag <= min(room // 3, 4 * MAX_LAG):
        raise InputError(f"With this series, `max_lag` can be 0 to {min(room // 3, 4 * MAX_LAG)}.")
    with one_thread(), torch.random.fork_rng():
        errors = held_out_errors(Series.of(x, y, others, min(LONGEST_LAG, room // PERIODS_PER_LAG)))
        series = Series.of(x, y, others, shortest_good_lag(errors) if max_lag is None else max_lag)
        networks = {"linear": estimators.linear(series), "conv1d": estimators.conv1d(series)}
        free, curve = (sample_batched(model(series), seed) for model in (estimators.free_form, estimators.parametric))
    weights = free.values["weights"].numpy()
    kernels = {
        **{name: {"weight": (kernel / kernel.sum()).double().numpy()} for name, kernel in networks.items()},
        "free_form": interval("weight", weights / weights.sum(1).mean(), 0),
        "parametric": interval("weight", estimators.kernel(curve.values, series.max_lag).numpy(), 0),
    }
    lags = np.arange(series.max_lag + 1)
    return Carryover(
        series.max_lag,
        pd.concat(
            [pd.DataFrame({"method": name, "lag": lags, **columns}) for name, columns in kernels.items()],
            ignore_index=True,
        ),
        _parameters(curve, series),
        pd.DataFrame({"max_lag": np.arange(len(errors)), "rmse": np.sqrt(errors.mean(1))}),
        _advice(weights) + ("" if curve.converged else " The parametric model did not converge, so do not rely on it."),
    )


def channel_carryover(model: Model, channel: str, max_lag: int | None = None) -> Carryover:
    """The model's baseline and other channels are the controls."""
    history, media = model.history, model.history.settings.media
    if channel not in media:
        raise InputError(f"There is no channel {channel!r}{did_you_mean(channel, media)}.")
    parts = model.contributions().pivot(index="week", columns=["kind", "component"], values="contribution")
    others = parts.drop(columns=[("paid", channel), ("organic", channel)], errors="ignore")
    context = others.columns.get_level_values("kind") == "context"
    controls = np.column_stack([others.loc[:, ~context], others.loc[:, context].sum(axis=1)])
    padded = pd.DataFrame(controls, parts.index).reindex(history.weeks, fill_value=0.0)
    kpi = np.where(history.fitted, history.kpi, np.nan)
    return discover_carryover(exposure_of(history)[media.index(channel)], kpi, max_lag, padded, history.seed)


def _arrays(
    spend: ArrayLike, response: ArrayLike, controls: ArrayLike | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x, y = np.asarray(spend, float), np.asarray(response, float)
    others = np.empty((y.size, 0)) if controls is None else np.column_stack([np.asarray(controls, float)])
    if not (x.ndim == y.ndim == 1 and len(x) == len(y) == len(others)):
        raise InputError("Spend, response and controls must be series of one length.")
    if np.isfinite(y).sum() - others.shape[1] < MIN_PERIODS or len(x) > MAX_PERIODS:
        raise InputError(
            f"Carry-over needs {MIN_PERIODS + others.shape[1]} to {MAX_PERIODS:,} periods, not {len(x):,}."
        )
    if not (np.isfinite(x).all() and (x >= 0).all() and np.isfinite(others).all()) or np.isinf(y).any():
        raise InputError("Spend must be zero or more, and nothing may be infinite. Only the response may be blank.")
    if x.std() == 0 or np.nanstd(y) == 0:
        raise InputError("Spend and response must both vary for carry-over to show.")
    return x, y, others


def _parameters(curve: Draws, series: Series) -> pd.DataFrame:
    found = {name: value[:, 0].double().exp().numpy() for name, value in curve.values.items()}
    draws = {
        "retention": 0.5 ** found["half_life"] ** -2,
        "delay": found["delay"],
        "half_saturation": found["half_saturation"] * series.spend_unit,
        "slope": found["slope"],
        "ceiling": found["ceiling"] * series.response_unit,
    }
    return pd.DataFrame({"parameter": [*draws], **interval("value", np.array([*draws.values()])), "ess": curve.ess})


def _advice(weights: np.ndarray) -> str:
    """From the free-form weights [draw, lag], which assume no shape."""
    longest, later_peak = weights.shape[1] - 1, float((weights.argmax(1) > 0).mean())
    if (weights.sum(1) > 0).mean() < 0.95:
        return "No clear effect shows at any lag, so these kernels are mostly noise. Keep the default adstock."
    if longest == 0:
        return (
            "No carry-over shows beyond the period of the spend. "
            'This supports adstock = "geometric" with a short half_life.'
        )
    if later_peak > SURE:
        return (
            f"The effect peaks at lag {weights.mean(0).argmax()}. "
            f'This supports adstock = "delayed" with max_lag = {longest} or more.'
        )
    if later_peak < 1 - SURE:
        return (
            "The effect is largest at once, then fades. "
            f'This supports adstock = "geometric" with max_lag = {longest} or more.'
        )
    return (
        'The peak may come at once or later. This supports the default, adstock = "peaked", '
        f"with max_lag = {longest} or more."
    )
