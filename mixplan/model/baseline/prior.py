"""One market's baseline and noise as a Gaussian, which lets the sampler integrate them out.

    KPI - media = terms @ weights + noise,    weights ~ Normal(0, diag(term_scales^2))
    so KPI - media ~ Normal(0, covariance),   covariance = terms diag(term_scales^2) terms' + noise_covariance

The scales depend on a few hyperparameters, which are learned before the sampler starts.
"""

import math

import numpy as np
import torch
from torch import Tensor

from mixplan.model.baseline.festivals import TERMS_EACH
from mixplan.model.baseline.surprises import Surprises
from mixplan.model.baseline.terms import Terms

FLEXIBILITY_SD = 1.2  # of the log scale that multiplies the trend's bends and drift
# Prior standard deviations of weights, in the KPI's own.
WIDE = 3.0  # the level and the slope, of which nothing is assumed
BEND = 0.1  # a change of the slope, a year
DRIFT = 0.04  # one step of the random walk
ECHO = 0.5  # the KPI's season, for one standard deviation of a channel's seasonal exposure
MOST_AUTOCORRELATION = 0.95  # beyond it, noise could not be told from drift
LEAST_NOISE = 1e-6  # a variance, for a KPI without noise
JITTER = 1e-10  # of the diagonal, which keeps a covariance positive definite when it is rounded

# Normal priors on the hyperparameters: (mean, sd). Scales are logs.
HYPERPRIORS = {
    "noise": (math.log(0.3), 1.5),
    "autocorrelation": (0.2, 0.4),  # inverse tanh
    "noise_power": (0.7, 0.5),  # how the noise grows with the KPI's level
    "media_noise": (math.log(0.01), 1.0),  # what a channel adds to it in a usual week
    "flexibility": (0.0, FLEXIBILITY_SD),
    "bend_over_drift": (0.0, 1.0),
    "season": (math.log(0.4), 1.5),
    "season_decay": (1.5, 0.8),  # power of the harmonic
    "season_power": (0.7, 0.5),  # how season and holidays grow with the trend: 0 adds them, and 1 multiplies
    "holidays": (math.log(0.3), 1.2),
    "festival": (math.log(0.05), 1.0),
    "context": (math.log(0.3), 1.2),
}
# Each harmonic, holiday, festival and context term also has a log scale of its own, with this sd.
EACH_SD = {"season": 0.7, "holidays": 1.0, "festival": 1.2, "context": 1.0}
EACH_MEDIA_NOISE_SD = 1.0
TERMS_PER_SCALE = {"season": 2, "festival": TERMS_EACH}  # a sine and its cosine share one, as do a festival's terms

Hyper = dict[str, Tensor]


class BaselinePrior:
    def __init__(self, terms: Terms) -> None:
        self.terms, rows = terms, torch.tensor(terms.rows)
        self.steps = (rows[:, None] >= rows).double()  # [fitted week, the week in which a step starts]
        self.is_flexible = torch.tensor(np.isin(terms.kinds, ("bend", "drift")))
        self._fitted_terms = torch.tensor(np.column_stack([terms.calendar[terms.rows], terms.context]))
        self._log_trend, self._log_level = torch.tensor(terms.log_trend)[:, None], torch.tensor(terms.log_level)
        self._grows = torch.tensor(np.isin(terms.kinds, ("season", "echo", "holidays", "festival")))
        self._is = {kind: torch.tensor(terms.kinds == kind) for kind in ("bend", "drift", "echo", *EACH_SD)}
        self._weeks_apart = (rows[:, None] - rows).abs()
        self._scale_of = {
            kind: torch.arange(int(self._is[kind].sum())) // TERMS_PER_SCALE.get(kind, 1) for kind in EACH_SD
        }

        counts = {kind: len(scales.unique()) for kind, scales in self._scale_of.items()}
        self.sizes = dict.fromkeys(HYPERPRIORS, 1) | {f"each_{kind}": count for kind, count in counts.items()}
        each = [(0.0, EACH_SD[kind]) for kind, count in counts.items() for _ in range(count)]
        self._activity = torch.tensor(terms.activity)
        self.sizes["each_media_noise"] = terms.activity.shape[1]
        each += [(0.0, EACH_MEDIA_NOISE_SD)] * terms.activity.shape[1]
        self._mean, self._sd = torch.tensor([*HYPERPRIORS.values(), *each], dtype=torch.float64).T

    def hyperparameters(self, position: Tensor) -> Hyper:
        """A position holds all of them side by side, each standardised by its prior."""
        return dict(zip(self.sizes, (self._mean + self._sd * position).split([*self.sizes.values()]), strict=True))

    def fitted_terms(self, hyper: Hyper) -> Tensor:
        """[fitted week, term], with season and holidays grown with the trend."""
        growth = (hyper["season_power"] * self._log_trend[self.terms.rows]).exp()
        return self._fitted_terms * torch.where(self._grows, growth, 1.0)

    def calendar(self, hyper: Hyper) -> np.ndarray:
        """[week, calendar term], likewise, in the weeks to come as well."""
        growth = (hyper["season_power"] * self._log_trend).exp()
        return self.terms.calendar * np.where(self._grows[: self.terms.calendar.shape[1]], growth, 1.0)

    def term_scales(self, hyper: Hyper, flexibility: Tensor | float = 1.0) -> Tensor:
        """The prior standard deviation of each term's weight."""
        scales = torch.full((len(self.terms.kinds),), math.log(WIDE), dtype=torch.float64)
        scales[self._is["bend"]] = math.log(BEND) + hyper["bend_over_drift"]
        scales[self._is["drift"]] = math.log(DRIFT) - hyper["bend_over_drift"]
        scales[self._is["echo"]] = math.log(ECHO)
        for kind, scale_of_term in self._scale_of.items():
            scales[self._is[kind]] = hyper[kind] + hyper[f"each_{kind}"][scale_of_term]
        scales[self._is["season"]] -= hyper["season_decay"] * self._scale_of["season"].log1p()
        return scales.exp() * torch.where(self.is_flexible, flexibility, 1.0)

    def noise_scale(self, hyper: Hyper) -> Tensor:
        """[week], those to come included."""
        of_level = (hyper["noise"] + hyper["noise_power"] * self._log_level).exp()
        of_media = self._activity * (hyper["media_noise"] + hyper["each_media_noise"]).exp()
        return (of_level.square() + of_media.square().sum(1)).sqrt()

    def noise_covariance(self, hyper: Hyper, surprises: Surprises) -> Tensor:
        """AR(1): scale[i] x autocorrelation^|i - j| x scale[j], plus each stray week's variance."""
        scale = self.noise_scale(hyper)[self.terms.rows]
        decay = autocorrelation(hyper) ** torch.arange(int(self._weeks_apart.max()) + 1)
        return scale[:, None] * decay[self._weeks_apart] * scale + torch.diag(surprises.stray + LEAST_NOISE)

    def covariance(self, hyper: Hyper, surprises: Surprises, flexibility: Tensor | float | None = None) -> Tensor:
        """[fitted week, fitted week]. By default at the hyperparameters' own flexibility."""
        flexibility = hyper["flexibility"].exp() if flexibility is None else flexibility
        scaled = self.fitted_terms(hyper) * self.term_scales(hyper, flexibility)
        has_step = surprises.step > 0
        steps = self.steps[:, has_step] * surprises.step[has_step].sqrt()
        covariance = scaled @ scaled.T + steps @ steps.T + self.noise_covariance(hyper, surprises)
        return covariance + torch.diag(JITTER * covariance.detach().diag())


def autocorrelation(hyper: Hyper) -> Tensor:
    return MOST_AUTOCORRELATION * hyper["autocorrelation"].tanh()
