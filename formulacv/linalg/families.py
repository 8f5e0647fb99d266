"""The families of generalized linear models, with R's starting values and likelihoods.

statsmodels' own start elsewhere, clip elsewhere, and take longer to import than most calls run.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, TypeAlias

import numpy as np

from formulacv.arguments import choice, shown
from formulacv.errors import ArgumentError, ArgumentTypeError
from formulacv.linalg.links import LINKS, Link

if TYPE_CHECKING:
    from statsmodels.genmod.families import Family as StatsmodelsFamily

FamilyLike: TypeAlias = "str | Family | StatsmodelsFamily"


def _log_ratio(y: np.ndarray, mu: np.ndarray) -> np.ndarray:
    """y log(y / mu), which is 0 where y is."""
    return y * np.log(np.where(y > 0, y / mu, 1))


@dataclass(frozen=True)
class Family(ABC):
    """A distribution and a link. A quasi family estimates its dispersion and has no likelihood."""

    link: Link
    quasi: bool = False

    base_name: ClassVar[str]
    canonical_link: ClassVar[str]
    has_dispersion: ClassVar[bool] = True
    # The mean lies strictly between these.
    limits: ClassVar[tuple[float, float]] = (0.0, np.inf)

    @property
    def name(self) -> str:
        return f"quasi{self.base_name}" if self.quasi else self.base_name

    @property
    def estimates_dispersion(self) -> bool:
        return self.has_dispersion or self.quasi

    @cached_property
    def is_least_squares(self) -> bool:
        return self.base_name == "gaussian" and self.link.name == "identity"

    @property
    def has_one_optimum(self) -> bool:
        """Whether scoring is Newton's method on a concave likelihood, valid from any start."""
        return not self.has_dispersion and self.link.name == self.canonical_link

    def __str__(self) -> str:
        usual = self.link.name == self.canonical_link
        return self.name if usual else f"{self.name} ({self.link.name} link)"

    @abstractmethod
    def variance(self, mu: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float: ...

    def start(self, y: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        """The means from which iteration starts."""
        return y

    def allows(self, eta: np.ndarray, mu: np.ndarray) -> np.ndarray:
        """Which of these values the family and its link can take."""
        valid = (mu > self.limits[0]) & (mu < self.limits[1])
        return valid & (eta > 0) if self.link.name == "sqrt" else valid

    def working(self, eta: np.ndarray, mu: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope of the mean, and the working weight of a row of unit prior weight."""
        variance = self.variance(mu)
        if self.has_one_optimum:
            return variance, variance
        slope = self.link.slope(eta)
        return slope, slope**2 / variance

    def runs_off(self, y: np.ndarray, mu: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Which means were still moving towards a limit at the last step: the mark of separation.

        At a real optimum, the last step barely moves any of them.
        """
        gap = np.abs(y - mu)
        at_limit = (y == self.limits[0]) | (y == self.limits[1])
        return at_limit & (gap < 0.05) & (gap < 0.6 * np.abs(y - earlier))

    def _dispersion(self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ self.unit_deviance(y, mu) / weights.sum())


class Gaussian(Family):
    base_name, canonical_link, limits = "gaussian", "identity", (-np.inf, np.inf)

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return np.ones_like(mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return (y - mu) ** 2

    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        variance = weights @ (y - mu) ** 2 / len(y)
        return float(np.log(weights).sum() - len(y) * (np.log(2 * np.pi * variance) + 1)) / 2


class Binomial(Family):
    base_name, canonical_link, has_dispersion, limits = "binomial", "logit", False, (0.0, 1.0)

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu * (1 - mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        if ((y == 0) | (y == 1)).all():
            return -2 * np.log(np.abs(1 - y - mu))
        return 2 * (_log_ratio(y, mu) + _log_ratio(1 - y, 1 - mu))

    def start(self, y: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        return (weights * y + 0.5) / (weights + 1)

    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        from scipy.special import gammaln

        size = trials if trials is not None and (trials > 1).any() else weights
        wins, losses = np.round(size * y), np.round(size) - np.round(size * y)
        ways = gammaln(wins + losses + 1) - gammaln(wins + 1) - gammaln(losses + 1)
        return float((weights / size) @ (ways + wins * np.log(mu) + losses * np.log1p(-mu)))


class Poisson(Family):
    base_name, canonical_link, has_dispersion = "poisson", "log", False

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 2 * (_log_ratio(y, mu) - (y - mu))

    def start(self, y: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        return y + 0.1

    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        from scipy.special import gammaln

        if (np.abs(y - np.round(y)) > 1e-7).any():
            return -np.inf
        return float(weights @ (y * np.log(mu) - mu - gammaln(y + 1)))


class Gamma(Family):
    base_name, canonical_link = "Gamma", "inverse"

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu**2

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return 2 * ((y - mu) / mu - np.log(y / mu))

    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        from scipy.special import gammaln

        shape = np.reciprocal(self._dispersion(y, mu, weights))
        scaled = shape * y / mu
        return float(weights @ (shape * np.log(scaled) - scaled - np.log(y) - gammaln(shape)))


class InverseGaussian(Family):
    base_name, canonical_link = "inverse_gaussian", "1/mu^2"

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return mu**3

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return (y - mu) ** 2 / (y * mu**2)

    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        spread = np.log(2 * np.pi * self._dispersion(y, mu, weights))
        return float(-(weights.sum() * (1 + spread) + 3 * weights @ np.log(y)) / 2)


@dataclass(frozen=True)
class Borrowed(Family):
    """A statsmodels family that R's stats package lacks, such as the negative binomial."""

    original: Any = None
    base_name, canonical_link = "statsmodels", ""

    @property
    def name(self) -> str:
        return type(self.original).__name__

    @property
    def has_dispersion(self) -> bool:  # type: ignore[override]
        return self.name != "NegativeBinomial"

    def variance(self, mu: np.ndarray) -> np.ndarray:
        return self.original.variance(mu)

    def unit_deviance(self, y: np.ndarray, mu: np.ndarray) -> np.ndarray:
        return self.original.resid_dev(*np.broadcast_arrays(y, mu)) ** 2

    def start(self, y: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        return y + (y == 0) / 6

    def log_likelihood(
        self, y: np.ndarray, mu: np.ndarray, weights: np.ndarray, trials: np.ndarray | None
    ) -> float:
        scale = self._dispersion(y, mu, weights) if self.has_dispersion else 1.0
        return float(self.original.loglike(y, mu, freq_weights=weights, scale=scale))


_FAMILIES: dict[str, type[Family]] = {
    family.base_name: family  # type: ignore[type-abstract]
    for family in (Gaussian, Binomial, Poisson, Gamma, InverseGaussian)
}
FAMILY_NAMES = (*_FAMILIES, "quasibinomial", "quasipoisson")
_SPELLINGS = {"inverse.gaussian": "inverse_gaussian", "gamma": "Gamma"}

# statsmodels' class for each of our families and links.
STATSMODELS_FAMILIES = {name: family.__name__ for name, family in _FAMILIES.items()}
STATSMODELS_LINKS = {name: name.title() for name in LINKS} | {
    "cloglog": "CLogLog",
    "cauchit": "Cauchy",
    "inverse": "InversePower",
    "1/mu^2": "InverseSquared",
}
GAUSSIAN = Gaussian(LINKS["identity"])


def family_of(family: FamilyLike = "gaussian", link: str | None = None) -> Family:
    """The family that a user's `family=` and `link=` describe."""
    if not isinstance(family, (str, Family)):
        family = _from_statsmodels(family)
    if isinstance(family, Family):
        if link is not None:
            raise ArgumentError("this family already has a link, so leave out link=.")
        return family
    if family == "gaussian" and link is None:
        return GAUSSIAN
    if "(" in family:
        raise ArgumentError(
            f"write the family and its link apart, as in family='binomial', link='probit'; "
            f"not {family!r}."
        )
    probabilities = ("logit", "probit", "cloglog", "cauchit")
    hints = {each: f"Write family='binomial', link={each!r}." for each in probabilities}
    name = choice("family", _SPELLINGS.get(family, family), FAMILY_NAMES, hints)
    kind = _FAMILIES[name.removeprefix("quasi")]
    links = [each for each in LINKS if kind is Binomial or each not in probabilities]
    chosen = choice(f"the {name} family's link", link or kind.canonical_link, links, hints)
    return kind(LINKS[chosen], quasi=name.startswith("quasi"))


def _from_statsmodels(family: Any) -> Family:
    if not getattr(family, "__module__", "").startswith("statsmodels.genmod.families"):
        raise ArgumentTypeError(
            f"family must be a name like 'binomial' or a statsmodels family, not {shown(family)}."
        )
    family = family() if isinstance(family, type) else family
    links = {theirs.lower(): ours for ours, theirs in STATSMODELS_LINKS.items()}
    given = family.link
    name = type(given).__name__.lower().replace("_", "")
    if name in links:
        link = LINKS[links[name]]
    else:
        link = Link(type(given).__name__, given, given.inverse, given.inverse_deriv)
    for ours, theirs in STATSMODELS_FAMILIES.items():
        if type(family).__name__ == theirs:
            return _FAMILIES[ours](link)
    return Borrowed(link, original=family)
