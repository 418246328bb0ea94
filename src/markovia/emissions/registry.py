"""Every family, by the name that model files and `fit` know it by."""

from typing import Any

from markovia.emissions.categorical import Categorical
from markovia.emissions.gaussian import Gaussian
from markovia.emissions.gaussian_mixture import GaussianMixture
from markovia.emissions.poisson import Poisson

FAMILIES: dict[str, Any] = {
    family.kind: family for family in (Categorical, Gaussian, GaussianMixture, Poisson)
}
