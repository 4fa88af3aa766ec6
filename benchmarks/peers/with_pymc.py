"""Fit PyMC-Marketing in its own environment. Arguments: a CSV file, its roles as JSON, and a mode.

The modes are "optimize", "roi", and "compile", which only fills the compile cache.
"""

import json
import sys
import time

import arviz as az
import pandas as pd
from pymc_extras.prior import Prior
from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation

frame, roles = pd.read_csv(sys.argv[1], parse_dates=["DATE"]), json.loads(sys.argv[2])
channels = roles["paid"] + roles.get("organic", [])
controls = pd.get_dummies(frame[roles["context"]].fillna("na"), drop_first=True).astype(float).assign(trend=frame.index)
controls = (controls - controls.mean()) / controls.std()
table = pd.concat([frame[["DATE", *channels]], controls], axis=1)
shares = (frame[channels].sum() / frame[channels].sum().sum()).to_numpy()

start = time.perf_counter()
model = MMM(
    date_column="DATE",
    channel_columns=channels,
    target_column=roles["kpi"],
    control_columns=list(controls),
    adstock=GeometricAdstock(l_max=8),
    saturation=LogisticSaturation(priors={"beta": Prior("HalfNormal", sigma=shares * len(channels), dims="channel")}),
    yearly_seasonality=4,
)
options = {"chains": 4, "tune": 1000, "draws": 1000, "target_accept": 0.9, "nuts_sampler": "nutpie"}
if "roi" in sys.argv:  # many worlds, a few at a time
    options |= {"chains": 2, "cores": 1, "tune": 600, "draws": 600}
if "compile" in sys.argv:
    options |= {"tune": 10, "draws": 10}
trace = model.fit(table, frame[roles["kpi"]], random_seed=0, progressbar=False, **options)
result = {"fit": time.perf_counter() - start, "sampling": trace.posterior.attrs["sampling_time"]}
totals = trace.posterior["channel_contribution"].sel(channel=roles["paid"]).sum("date")
result["ess"] = float(az.ess(totals.to_dataset(name="total"))["total"].min())
roi = totals.to_numpy().reshape(-1, len(roles["paid"])) * frame[roles["kpi"]].abs().max()  # which it was scaled by
roi = pd.DataFrame(roi, columns=roles["paid"]) / frame[roles["paid"]].sum()
result["roi"] = {"roi": [*roi.mean()], "roi_low": [*roi.quantile(0.05)], "roi_high": [*roi.quantile(0.95)]}

if "optimize" in sys.argv:
    usual, first = frame[channels].tail(52).mean(), frame["DATE"].max() + pd.Timedelta(weeks=1)
    start = time.perf_counter()
    optimizer = model.budget_optimizer(first, first + pd.Timedelta(weeks=12))
    for name in ("optimize", "optimize_again"):
        bounds = {channel: (0.7 * spend, 1.3 * spend) for channel, spend in usual.items()}
        optimizer.allocate_budget(usual.sum(), bounds, return_if_fail=True)
        result[name], start = time.perf_counter() - start, time.perf_counter()
print(json.dumps(result))
