"""The half of `ParametricModel` that turns scores and bread into covariances.

A model's estimates solve ``sum of scores = 0``, with a score for each row. To first order, a row
then moves the estimates by ``bread @ score``: its influence. Every robust covariance is a sum of
cross-products of those, so a model that states its scores and bread has them all.
"""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from formulacv.arguments import choice
from formulacv.core.model import Model
from formulacv.errors import ArgumentError, DataError
from formulacv.formula.limits import within_memory
from formulacv.inference.clustering import Clusters, clustered_covariance, read_clusters
from formulacv.inference.covariance import (
    Covariance,
    UnusedOption,
    Vcov,
    given_covariance,
    read_covariance,
    taking_options,
)
from formulacv.inference.sandwich import (
    CLUSTERED_TYPES,
    LEVERAGE_POWERS,
    ROBUST_TYPES,
    leverage_powers,
    meats,
)
from formulacv.results import labels

_NOT_OFFERED = {"HAC": "For serial correlation, pass vcov=NeweyWest."}


class SandwichModel(Model):
    """The estimates of a `ParametricModel`, and their covariances."""

    params: np.ndarray
    # The type of robust errors that clusters get by default, as in R's vcovCL.
    clustered_type: ClassVar[str] = "HC0"

    @abstractmethod
    def scores(self) -> np.ndarray:
        """Each row's term in the estimating equations, as rows x estimated parameters."""

    @abstractmethod
    def bread(self) -> np.ndarray:
        """The inverse of minus the derivative of the summed scores in the estimated parameters."""

    # What a model may say otherwise.

    @property
    def coefficients(self) -> pd.Series:
        """The coefficients under R's names, with NaN for an aliased column."""
        names, params = self._under_design_names()
        return pd.Series(params, names, copy=False)

    def _under_design_names(self) -> tuple[pd.Index, np.ndarray]:
        names, params = self.frame.design.names, self.params.copy()
        if lost := self.frame.unidentified:  # a resample has changed their meaning
            params[[name in lost for name in names]] = np.nan
        return labels(names), params

    def own_covariance(self) -> np.ndarray:
        """The covariance under the model's own assumptions. The sandwich needs none."""
        return self.robust_covariance("HC0", None)

    def pooled_covariance(self) -> np.ndarray:
        """The sandwich with one variance for all rows' weighted residuals: `vcovHC`'s "const"."""
        return self.own_covariance()

    @property
    def df_residual(self) -> int:
        """The residual degrees of freedom."""
        return self.nobs - self.rank

    @property
    def df_tests(self) -> float:
        """The degrees of freedom of t tests; infinite for z tests."""
        return self.df_residual

    def influence(self) -> np.ndarray:
        return self.scores() @ self.bread().T

    def factored_influence(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Three arrays, such that the influence of row i is ``sizes[i] * basis[i] @ root.T``."""
        return self.influence(), np.ones(self.frame.n), np.eye(self.rank)

    def hatvalues(self) -> pd.Series:
        """The leverage of each row used."""
        raise ArgumentError(
            f"{self.description} has no leverages, which HC2 and HC3 also need. Use type='HC1'."
        )

    def adjusted_cluster_influence(self, clusters: np.ndarray, power: float) -> np.ndarray:
        """Each cluster's influence, inflated by a power of its leverage for HC2 or HC3."""
        raise ArgumentError(f"{self.description} has no clustered HC2 or HC3. Use type='HC1'.")

    def vcovHC(self, type: str = "HC3") -> pd.DataFrame:
        """What the function `vcovHC` gives."""
        if choice("type", type, ("const", "HC", *ROBUST_TYPES), _NOT_OFFERED) != "const":
            return self.labelled(self.covariance("HC0" if type == "HC" else type))
        return self.labelled(self.covariance(vcov=self.pooled_covariance())._replace(source=type))

    # What every such model gets.

    def named_params(self) -> tuple[pd.Index, np.ndarray]:
        # The labels and values of `coefficients`, if possible without the cost of a Series.
        if type(self).coefficients is SandwichModel.coefficients:
            return self._under_design_names()
        return (own := self.coefficients).index, own.to_numpy()

    @cached_property
    def estimated(self) -> np.ndarray:
        """The positions of the parameters that are not aliased."""
        return (~np.isnan(self.params)).nonzero()[0]

    @property
    def rank(self) -> int:
        """The number of coefficients estimated."""
        return len(self.estimated)

    @property
    def used(self) -> np.ndarray | slice:
        """The rows that have any weight."""
        weights = self.response.weights
        return slice(None) if weights is None or weights.all() else weights > 0

    def _blanked(self, values: np.ndarray) -> np.ndarray:
        """A copy, with NaN for the parameters whose meaning a resample has changed."""
        if not self.frame.unidentified:
            return values.copy()
        return np.where(self.coefficients.isna(), np.nan, values)

    def require_spare_rows(self) -> None:
        if not (self.rank and self.df_residual):
            raise DataError("robust standard errors need coefficients, and more rows than those.")

    def robust_covariance(self, kind: str, clusters: np.ndarray | None) -> np.ndarray:
        """A sandwich; `clusters` numbers from 0 the cluster of each row that has any weight."""
        self.require_spare_rows()
        if kind in LEVERAGE_POWERS and clusters is not None:
            influence = self.adjusted_cluster_influence(clusters, LEVERAGE_POWERS[kind])
            return influence.T @ influence
        basis, sizes, root = self.factored_influence()
        basis, sizes = basis[self.used], sizes[self.used]
        if kind not in ("HC0", "HC1"):
            leverage = self.hatvalues().to_numpy()[self.used]
            with np.errstate(all="ignore"):  # with instruments, a leverage can exceed 1
                inflation = np.sqrt((1 - leverage) ** (-2 * leverage_powers(kind, leverage)))
            if (undefined := np.isnan(inflation) | (abs(1 - leverage) < 1e-10)).any():
                row = undefined.argmax()
                raise DataError(
                    f"{kind} is undefined, because row {self.frame.index[self.used][row]} has "
                    f"leverage {leverage[row]:.3g}. Use type='HC1', or merge its rare level."
                )
            sizes = sizes * inflation
        once = np.ones((1, self.nobs if clusters is None else clusters.max() + 1))
        return root @ meats(basis, sizes[None], once, clusters, kind, self.nobs)[0] @ root.T

    @within_memory
    def covariance(
        self,
        type: str | None = None,
        cluster: Clusters | None = None,
        vcov: Vcov = None,
        **options: Any,
    ) -> Covariance:
        """The covariance that a user's `type`, `cluster` and `vcov` describe.

        Further `options` go to `vcov`. Without it, clusters take those of `vcovCL`.
        """
        df, source, count = self.df_tests, "", 0
        if callable(type) or is_list_like(type) or hasattr(type, "vcov"):
            raise ArgumentError("type names a kind, such as 'HC1'. Pass this covariance as vcov=.")
        if vcov is not None:
            if type is not None and (type != "const" or callable(vcov)):
                options["type"] = type
            options |= {} if cluster is None else {"cluster": cluster}
            given, source, count = given_covariance(self, vcov, options)
            matrix = read_covariance(given, self.named_params()[0].tolist(), self.estimated)
        elif unused := options.keys() - (() if cluster is None else ("cadjust", "multi0", "fix")):
            raise UnusedOption(min(unused))
        elif cluster is not None:
            kind = choice("type", type or "const", ("const", *CLUSTERED_TYPES), _NOT_OFFERED)
            kind = self.clustered_type if kind == "const" else kind
            ways = read_clusters(self.frame, cluster, self.used)
            matrix = clustered_covariance(self.robust_covariance, kind, ways, **options)
            counts = [int(codes.max()) + 1 for codes in ways]
            source = f"{kind}, {' and '.join(f'{n:,}' for n in counts)} clusters"
            count = min(counts)
            df = count - 1 if df < np.inf else df
        elif type is None or type == "const":
            matrix = self.own_covariance()
        else:
            source = choice("type", type, ("const", *ROBUST_TYPES), _NOT_OFFERED)
            matrix = self.robust_covariance(source, None)
        return Covariance(matrix, self.estimated, len(self.params), source, df, count)

    def labelled(self, spread: Covariance) -> pd.DataFrame:
        """A covariance as users see it. Its `attrs` let a later printout say what it is."""
        matrix, names = spread.of_all(), self.named_params()[0]
        if self.frame.unidentified:
            matrix = self._blanked(self._blanked(matrix).T)
        table = pd.DataFrame(matrix, names, names.view(), copy=False)
        if spread.source:
            table.attrs = {"source": spread.source, "clusters": spread.clusters}
        return table

    @taking_options
    def vcov(
        self, type: str | None = None, cluster: Clusters | None = None, **options: Any
    ) -> pd.DataFrame:
        """The covariance of the coefficients; see the function `vcov`."""
        return self.labelled(self.covariance(type, cluster, **options))
