"""What a model says of brand media: ROI in the short and the long term, and the best frequency."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from scipy.special import ndtri

from mixplan.history import YEAR
from mixplan.model import equation
from mixplan.model.effects import long_term
from mixplan.model.fitted import Model, interval
from mixplan.schemas.defaults import Z90

DRAWS = 1000
FREQUENCIES = 40  # that are tried
SEEN = (0.02, 0.98)  # the quantiles of a channel's weeks between which its best frequency is looked for


def roi_by_horizon(model: Model) -> pd.DataFrame:
    """channel, horizon (short, long or total), roi with its interval, from_prior and half_life."""
    history, rows = model.history, []
    short_term = replace(model, media=long_term.short_term_only(model.media))
    for line, name in enumerate(history.paid):
        if not (history.settings.channel(name).long_term and model.fitted_spend[line]):
            continue
        total, short = (
            each.contribution_draws[line] * history.kpi_value / model.fitted_spend[line] for each in (model, short_term)
        )
        before = _before_the_data(model, line)
        for horizon, draws in {"short": short, "long": total - short, "total": total}.items():
            roi = {key: float(value) for key, value in interval("roi", draws).items()}
            kept = (roi["roi_high"] - roi["roi_low"]) / (np.ptp(np.quantile(before[horizon], [0.05, 0.95])))
            half_life = float(model.media["long_half_life"][line].median()) if horizon == "long" else np.nan
            rows.append(
                {"channel": name, "horizon": horizon, **roi, "from_prior": min(kept, 1.0), "half_life": half_life}
            )
    return pd.DataFrame(rows, columns=["channel", "horizon", "roi", "roi_low", "roi_high", "from_prior", "half_life"])


def _before_the_data(model: Model, line: int) -> dict[str, np.ndarray]:
    """Draws by horizon. The long term's prior is that of its strength, on the short term that the data show."""
    assert model.evidence.prior_roi
    normal = ndtri((np.arange(DRAWS) + 0.5) / DRAWS)
    mean, sd = long_term.STRENGTH
    strength = long_term.strength_of(torch.tensor(mean + sd * np.random.default_rng(0).permutation(normal))).numpy()
    total = np.interp(normal, [-Z90, 0, Z90], model.evidence.prior_roi[line])
    after = model.contribution_draws[line] / (1 + model.media["long_strength"][line, :, 0].numpy())
    short_after = after.mean() * model.history.kpi_value / model.fitted_spend[line]
    return {"short": total / (1 + strength), "long": short_after * strength, "total": total}


def best_frequencies(model: Model) -> pd.DataFrame:
    """For each channel with reach: today's frequency, the best of those seen, and what that adds to a year."""
    history, rows = model.history, []
    for line in model.media.lines_with_reach:
        name, media = history.paid[line], long_term.brought_forward(model.media.select([line], slice(DRAWS)))
        if not (history.settings.channel(name).reach and model.fitted_spend[line]):
            continue
        inputs = model.inputs.select([line]).as_if_today().only(slice(-YEAR, None))
        least, most = np.quantile(inputs.frequency[inputs.exposure > 0].numpy(), SEEN)
        gains = {
            tried: equation.lift(media, replace(inputs, frequency=torch.full_like(inputs.frequency, tried)), inputs)
            for tried in np.linspace(least, most, FREQUENCIES).tolist()
        }
        chosen, gain = max(gains.items(), key=lambda pair: pair[1].mean())
        best = interval("best_frequency", media["best_frequency"].flatten().numpy().clip(least, most))
        today = {"channel": name, "frequency": float(inputs.usual_frequency[0, 0])}
        rows.append(today | best | {"best_frequency": chosen} | interval("frequency_gain", gain[0].sum(1).numpy()))
    figures = [f"{name}{end}" for name in ("best_frequency", "frequency_gain") for end in ("", "_low", "_high")]
    return pd.DataFrame(rows, columns=["channel", "frequency", *figures]).astype(dict.fromkeys(figures, float))
