"""A model as plain arrays and JSON, which load again exactly and run no code.

The keys in this file are the stored format. They stay as they are when a class or a field is renamed.
"""

import io
import json
from typing import Any

import numpy as np
import pandas as pd
import torch

from mixplan.history import Coming, History
from mixplan.model.baseline.fitted import Baseline
from mixplan.model.effect import Media
from mixplan.model.fitted import DataOnlyFit, Evidence, HistoryAlone, Model
from mixplan.schemas.problems import MixplanError
from mixplan.schemas.settings import OPERATIONS, ChannelSettings, Settings

VERSION = 2

Description = dict[str, Any]
Arrays = dict[str, np.ndarray]


def dump_model(model: Model) -> bytes:
    history, baseline, evidence = model.history, model.baseline, model.evidence
    description: Description = {
        "version": VERSION,
        "market": history.market,
        "settings": history.settings.model_dump(mode="json", exclude={"scenarios", *OPERATIONS}),
        "holidays": history.extra_holidays,
        "markets": history.markets,
        **_listed(history.frame),
        "coming": {"values": _listed(history.coming.values), "costs": _listed(history.coming.costs)},
        "channels": [channel.model_dump(mode="json") for channel in model.media.channels],
        "evidence": {
            "ess": evidence.ess,
            "tail_ess": evidence.tail_ess,
            "rhat": evidence.rhat,
            "divergent": evidence.divergent,
            "national_ess": evidence.national_ess,
            "prior_roi": evidence.prior_roi,
            "prior_mean": evidence.prior_mean,
            "history_roi": evidence.history_roi,
            "level_is_known": evidence.level_is_known,
            "by_history": [[found.lift, found.low, found.high, found.clashes] for found in evidence.by_history],
        },
    }
    arrays: dict[str, Any] = {
        **{f"media.{name}": tensor.numpy() for name, tensor in model.media.parameters.items()},
        "baseline.calendar": baseline.calendar,
        "baseline.parts": baseline.parts,
        "baseline.mean": baseline.mean,
        "baseline.weights": baseline.weights,
        "baseline.noise_by_week": baseline.noise_by_week,
        "baseline.noise_by_draw": baseline.noise_by_draw,
        "baseline.autocorrelation": baseline.autocorrelation,
    }
    if data_only := evidence.data_only:
        description["data_only"] = {"level_is_known": data_only.level_is_known, "clashes": data_only.clashes}
        arrays |= {f"data_only.{name}": tensor.numpy() for name, tensor in data_only.media.parameters.items()}
    arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    buffer = io.BytesIO()
    np.savez(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()


def load_model(stored: bytes) -> Model:
    with np.load(io.BytesIO(stored), allow_pickle=False) as file:
        arrays = dict(file)
    description = json.loads(arrays.pop("description").tobytes())
    version = description.get("version", 1)
    if version > VERSION:
        raise MixplanError("This model was stored by a newer mixplan. Upgrade mixplan to use it.")
    if version == 1:
        description, arrays = _from_version_1(description, arrays)

    coming = Coming(**{name: _frame(listed) for name, listed in description.get("coming", {}).items()})
    settings, evidence = Settings.model_validate(description["settings"]), description["evidence"]
    channels, data_only = (
        tuple(map(ChannelSettings.model_validate, description["channels"])),
        description.get("data_only"),
    )

    def read_media(prefix: str) -> Media:
        stored = {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
        return Media(channels, {name: torch.from_numpy(array) for name, array in stored.items()})

    return Model(
        History(
            description["market"],
            _frame(description),
            settings,
            description["holidays"],
            description["markets"],
            coming,
        ),
        read_media("media."),
        Baseline(
            calendar=arrays["baseline.calendar"],
            parts=arrays["baseline.parts"],
            mean=arrays["baseline.mean"],
            weights=arrays["baseline.weights"],
            noise_by_week=arrays["baseline.noise_by_week"],
            noise_by_draw=arrays["baseline.noise_by_draw"],
            autocorrelation=float(arrays["baseline.autocorrelation"]),
        ),
        Evidence(
            ess=evidence["ess"],
            tail_ess=evidence.get("tail_ess"),
            rhat=evidence["rhat"],
            divergent=evidence["divergent"],
            national_ess=evidence["national_ess"],
            prior_roi=evidence["prior_roi"],
            prior_mean=evidence.get("prior_mean"),
            history_roi=evidence.get("history_roi"),
            level_is_known=evidence["level_is_known"],
            by_history=[HistoryAlone(*found) for found in evidence.get("by_history", ())],
            data_only=data_only
            and DataOnlyFit(read_media("data_only."), data_only["level_is_known"], data_only["clashes"]),
        ),
    )


def _listed(frame: pd.DataFrame) -> Description:
    return {"weeks": list(pd.DatetimeIndex(frame.index).strftime("%Y-%m-%d")), "columns": frame.to_dict("list")}


def _frame(listed: Description) -> pd.DataFrame:
    return pd.DataFrame(listed["columns"], pd.DatetimeIndex(listed["weeks"], name="week"))


def _from_version_1(description: Description, arrays: Arrays) -> tuple[Description, Arrays]:
    """Its arrays had no prefix, and it listed the channels' shapes by kind."""
    shapes, media = description["shapes"], ("half_life", "form", "half_saturation", "slope", "ceiling", "earlier")
    channels = [
        {"adstock": adstock, "max_lag": max_lag, "saturation": saturation}
        for adstock, max_lag, saturation in zip(shapes["adstock"], shapes["max_lag"], shapes["saturation"], strict=True)
    ]
    renamed = {f"{'media' if name in media else 'baseline'}.{name}": array for name, array in arrays.items()}
    return description | {"channels": channels, "markets": 1}, renamed
