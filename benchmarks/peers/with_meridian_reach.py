"""Fit Meridian, with its default priors, to its own sample with reach and frequency, in its own environment."""

import json
import sys
import time

import arviz as az
import numpy as np
import pandas as pd
from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder
from meridian.model import model, spec

frame, plain = pd.read_csv(sys.argv[1]), ["Channel0", "Channel1", "Channel2"]
data = (
    DataFrameInputDataBuilder("non_revenue", default_kpi_column="conversions")
    .with_kpi(frame)
    .with_revenue_per_kpi(frame, "revenue_per_conversion")
    .with_controls(frame, [name for name in frame if name.endswith("_control")])
    .with_media(frame, [f"{name}_impression" for name in plain], [f"{name}_spend" for name in plain], plain)
    .with_reach(frame, ["Channel3_reach"], ["Channel3_frequency"], ["Channel3_spend"], ["Channel3"])
    .build()
)
start = time.perf_counter()
fitted = model.Meridian(data, spec.ModelSpec())
fitted.sample_posterior(n_chains=4, n_adapt=500, n_burnin=0, n_keep=500, seed=0)
seconds, draws = time.perf_counter() - start, fitted.inference_data.posterior
roi = np.concatenate([draws["roi_m"], draws["roi_rf"]], -1).reshape(-1, 4)
ess = az.ess(fitted.inference_data, var_names=["roi_m", "roi_rf"])
tried = np.linspace(1, frame["Channel3_frequency"].max(), 100)[:, None]
half, slope = (draws[name].to_numpy().ravel() for name in ("ec_rf", "slope_rf"))
per_impression = 1 / (1 + (tried / half) ** -slope) / tried * draws["beta_grf"].to_numpy().ravel()
result = {"fit": seconds, "ess": float(min(ess["roi_m"].min(), ess["roi_rf"].min()))}
result |= {"best": float(tried[per_impression.mean(1).argmax(), 0])}
print(json.dumps(result | {"roi": np.column_stack([roi.mean(0), *np.quantile(roi, [0.05, 0.95], 0)]).tolist()}))
