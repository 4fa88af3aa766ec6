import torch

from mixplan.model.bayesian.sketch import with_typical_weeks
from mixplan.model.inference.posterior import Gaussian, Sites, normal


def test_chains_start_with_weeks_of_the_usual_size_and_the_same_effects():
    sites = Sites({"national_shock": normal([(-4.0, 1.2)]), "national_weeks": normal([(0.0, 1.0)] * 4)})
    guess = Gaussian(torch.tensor([2.0, 0.1, -0.2, 0.3, 0.1]), 1e-8 * torch.eye(5))
    before, after = (sites.values(one.mean) for one in (guess, with_typical_weeks(guess, sites)))
    torch.testing.assert_close(after["national_weeks"].square().mean(), torch.tensor(1.0))
    torch.testing.assert_close(*(one["national_shock"].exp() * one["national_weeks"] for one in (before, after)))
