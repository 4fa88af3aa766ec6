"""The Bayesian engine. Its data, priors, likelihood and tuning have a file each, and `engine.py` joins them."""
