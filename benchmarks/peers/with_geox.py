"""Design and analyse with Meridian GeoX in its own environment. Arguments: a file, and the treated regions."""

import dataclasses
import json
import sys
import time
from datetime import timedelta

import meridian_geox as geox
import pandas as pd

DAYS, HELD_OUT = 14, ["2020-02-19", "2020-02-26", "2020-03-04", "2020-03-11", "2020-03-18"]

frame = pd.read_csv(sys.argv[1], parse_dates=["date"], dtype={"location": "str"})
treated = {str(region) for region in json.loads(sys.argv[2])}


def designed(first_day: str, days: int) -> geox.Design:
    config = geox.DesignConfig(experiment_duration=timedelta(days=days), design_output_count=1)
    found = geox.run_design(frame[frame["date"] < first_day], config, geox.Constraints(max_conversions_percent=0.3))
    return next(iter(found.designs.values()))


def analysed(design: geox.Design, first_day: str, days: int) -> geox.AnalysisMetrics:
    last_day = pd.Timestamp(first_day) + timedelta(days=days - 1)
    config = geox.AnalysisConfig(design=design, analysis_start_date=first_day, analysis_end_date=last_day)
    return next(iter(geox.analyze(frame[frame["date"] <= last_day], config).results.values()))


start = time.perf_counter()
design = designed("2020-04-01", 30)
result = {"design": time.perf_counter() - start, "days": DAYS, "held_out": HELD_OUT}
((name, cell),) = design.designs.items()
result["detectable"] = float(cell.minimum_detectable_effect)

as_run = dataclasses.replace(
    design,
    designs={name: dataclasses.replace(cell, treatment_geos=treated)},
    control_geos=set(frame["location"]) - treated - {"105"},
    excluded_geos={"105"},
    geo_stratum_labels=design.geo_stratum_labels[:-1],
)
start = time.perf_counter()
lift = analysed(as_run, "2020-04-01", 30).lift
result |= {"analysis": time.perf_counter() - start, "lift": float(lift.point_estimate)}
result |= {"low": float(lift.lower_bound), "high": float(lift.upper_bound)}
result["errors"] = [float(analysed(designed(day, DAYS), day, DAYS).percent_lift.point_estimate) for day in HELD_OUT]
print(json.dumps(result))
