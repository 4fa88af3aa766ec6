"""Fit Meridian, with its default priors, to its own regional sample, in its own environment."""

import json
import sys
import time

import arviz as az
import pandas as pd
from meridian.data.data_frame_input_data_builder import DataFrameInputDataBuilder
from meridian.model import model, spec

frame = pd.read_csv(sys.argv[1])
channels = [name.removesuffix("_spend") for name in frame if name.endswith("_spend")]
data = (
    DataFrameInputDataBuilder("non_revenue", default_kpi_column="conversions")
    .with_kpi(frame)
    .with_revenue_per_kpi(frame, "revenue_per_conversion")
    .with_population(frame)
    .with_controls(frame, [name for name in frame if name.endswith("_control")])
    .with_media(frame, [f"{name}_impression" for name in channels], [f"{name}_spend" for name in channels], channels)
    .build()
)
start = time.perf_counter()
fitted = model.Meridian(data, spec.ModelSpec(enable_aks=True))
fitted.sample_posterior(n_chains=4, n_adapt=1500, n_burnin=0, n_keep=1000, seed=0)
seconds = time.perf_counter() - start
roi = fitted.inference_data.posterior[["roi_m"]]
print(
    json.dumps({"fit": seconds, "ess": float(az.ess(roi)["roi_m"].min()), "rhat": float(az.rhat(roi)["roi_m"].max())})
)
