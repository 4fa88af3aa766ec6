"""The sample project, written by `python -m mixplan.simulator data`."""
