"""Prefect flows: the order of steps and nothing else."""

import mixplan.tasks  # noqa: F401 (it turns analytics off before a flow imports Prefect)
