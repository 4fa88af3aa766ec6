"""Tests of some regions against the rest: their design, their analysis, and their way into the model."""
