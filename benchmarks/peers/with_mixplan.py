"""Fit a project in a new process, as the peers are, and print the same figures."""

import json
import sys
import time
from importlib import import_module

import numpy as np

from mixplan import check_model, fit_markets

import_module("prophet")
start = time.perf_counter()
models = list(fit_markets(sys.argv[1]).values())
result = {"fit": time.perf_counter() - start, "ess": np.nanmin(models[0].evidence.national_ess)}
result |= {"least_ess": np.nanmin([model.evidence.ess for model in models]), "rhat": models[0].evidence.rhat}
print(json.dumps(result | {"converged": check_model(models[0]).set_index("check_name")["grade"]["convergence"]}))
