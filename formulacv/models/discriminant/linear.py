"""Linear discriminants: the classes share one covariance (Ripley 1996, sections 2.2 and 3.1)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from formulacv.arguments import whole_number
from formulacv.core.model import Model
from formulacv.core.prediction import Predictions
from formulacv.core.predictors import predictor_names, predictors
from formulacv.errors import ArgumentError, FitError, warn
from formulacv.formula.frame import ModelFrame
from formulacv.models.candidates import rows_to_predict
from formulacv.models.classifier import in_one_row
from formulacv.models.discriminant.model import Discriminant, Groups, Prior
from formulacv.models.discriminant.spread import Spread, spread_of, squared_lengths
from formulacv.results import Report, Table
from formulacv.user_data import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class LinearDiscriminant(Discriminant):
    """The result of `lda`."""

    _spread: Spread

    description = "linear discriminant analysis"
    _tolerance = 1e-4

    @classmethod
    def of(
        cls, frame: ModelFrame, prior: Prior, earlier: Model | None = None
    ) -> LinearDiscriminant:
        groups, names = Groups.of(frame, "lda", earlier), predictor_names(frame)
        if (df := frame.n - len(groups.counts)) < len(names):
            raise FitError(
                f"lda needs as many rows as predictors and classes together, which is "
                f"{len(names) + len(groups.counts):,}, but has {frame.n:,}. Use fewer predictors."
            )
        sizes = np.abs(groups.means).max(axis=0)
        spread = spread_of(
            groups.residuals,
            df,
            sizes,
            cls._tolerance,
            lambda column: f"{names[column]} is constant within classes",
        )
        if spread.flat.size:
            if np.ptp(groups.means / spread.sd @ spread.flat, axis=0).max() > 100 * cls._tolerance:
                raise FitError(
                    f"the predictors {spread.collinear(names)} are collinear within classes, and "
                    "their combination tells the classes apart without error. Remove one of them."
                )
            warn(
                f"the predictors {spread.collinear(names)} are collinear. As in R, the posteriors "
                "use what they have in common once; remove some to make the coefficients unique."
            )
        return cls(frame, groups, prior, spread)

    @property
    def _least_eigenvalue(self) -> float:
        return self._spread.least

    @property
    def _centre(self) -> np.ndarray:
        return self._chances() @ self._groups.means

    def _log_densities(self, x: np.ndarray) -> np.ndarray:
        centre, whitener = self._centre, self._spread.whitener
        means = (self._groups.means - centre) @ whitener
        return means @ whitener.T @ (x - centre).T - squared_lengths(means.T)[:, None] / 2

    def _left_out(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        groups, df = self._groups, self._spread.df
        # In these units the cross-products S are the identity.
        whitener = self._spread.whitener / np.sqrt(df)
        e, own = whitener.T @ groups.residuals.take(rows, axis=1), groups.codes[rows]
        means = (groups.means - self._centre) @ whitener
        c, length = (groups.counts / (groups.counts - 1)).take(own), squared_lengths(e)
        left = 1 - c * length
        # The row lies at u = e + (its own mean - a class's mean) from that class. Its distance
        # is |u|² + c (u'e)² / (1 - h).
        along, cells = -means @ e, own * len(own) + np.arange(len(own))
        along += length - along.take(cells)
        distances = np.square(means[:, None] - means).sum(axis=2).take(own, axis=1)
        distances -= length
        distances += along * (2 + c / left * along)
        distances.ravel()[cells] *= c * c  # from its own class, it lies at c e
        distances *= (1 - df) / 2
        return distances, left

    @cached_property
    def _discriminants(self) -> tuple[np.ndarray, np.ndarray]:
        """Fisher's directions, and each one's ratio of standard deviations between and within."""
        groups, spread = self._groups, self._spread
        # The fit's own whitener would do, but for the signs: R's come from this decomposition.
        standardised = groups.residuals.T / (spread.sd * np.sqrt(spread.df))
        _, lengths, axes = np.linalg.svd(standardised, full_matrices=False)
        rank = spread.whitener.shape[1]
        whitener = axes[:rank].T / lengths[:rank] / spread.sd[:, None]
        weights = np.sqrt(self.frame.n * self._chances() / (len(groups.counts) - 1))
        between = weights[:, None] * (groups.means - self._centre) @ whitener
        _, ratios, axes = np.linalg.svd(between, full_matrices=False)
        if not (kept := ratios > max(self._tolerance * ratios[0], 1e-12)).any():
            raise FitError("the classes have the same means, so no direction tells them apart.")
        return whitener @ axes[kept].T, ratios[kept]

    @property
    def _names(self) -> list[str]:
        return [f"LD{k + 1}" for k in range(len(self._discriminants[1]))]

    @property
    def scaling(self) -> pd.DataFrame:
        """The coefficients of the discriminants, each of which has variance 1 within classes."""
        return pd.DataFrame(self._discriminants[0].copy(), predictor_names(self.frame), self._names)

    @property
    def svd(self) -> pd.Series:
        """Each discriminant's standard deviation between classes; its square is an F statistic."""
        return pd.Series(self._discriminants[1].copy(), self._names, name="svd")

    def coef(self) -> pd.DataFrame:
        """`scaling`, as in R."""
        return self.scaling

    def estimates(self) -> pd.Series:
        """The one discriminant of two classes, with the sign that puts the second class higher."""
        if len(means := self._groups.means) > 2:
            raise ArgumentError(
                "several discriminants have no fixed signs or order to compare between resamples. "
                "Say what to bootstrap, as in statistic=lambda fit: fit.svd."
            )
        direction = self.scaling["LD1"]
        return direction * np.sign((means[1] - means[0]) @ direction.to_numpy())

    def predict(  # type: ignore[override]
        self,
        newdata: Data | None = None,
        type: str = "class",
        threshold: float = 0.5,
        *,
        prior: Prior = None,
        dimen: int | None = None,
        seed: int | None = None,
    ) -> Predictions:
        """Predict the rows used or new ones, with NaN for an incomplete row.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
        type : {"class", "posterior", "response", "x"}
            "posterior" gives each class's probability, and "response" the second's of two.
            "x" gives the scores on the discriminants.
        threshold : float
            The posterior above which ``type="class"`` gives the second of two classes.
        prior : list or dict, optional
            In place of the fit's.
        dimen : int, optional
            Use only so many discriminants.
        seed : int, optional
            Break ties by a private stream with this seed.

        Returns
        -------
        pandas.Series or pandas.DataFrame
        """
        fit = self
        if dimen is not None or type == "x":
            kept = slice(None if dimen is None else whole_number("dimen", dimen))
            directions = self._discriminants[0][:, kept]
            fit = replace(self, _spread=self._spread._replace(whitener=directions))
        if type != "x":
            return Discriminant.predict(fit, newdata, type, threshold, prior=prior, seed=seed)
        rows, index = rows_to_predict(self.frame, newdata)
        centre = (self if prior is None else replace(self, _given_prior=prior))._centre
        scores = (predictors(self.frame, rows.matrix) - centre) @ directions
        return pd.DataFrame(scores, index, self._names[kept])

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the rows' scores by class: histograms of one discriminant, or the first two.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from formulacv.plots.discriminants import scores_by_class

        scores = self.predict(type="x").to_numpy()
        classes = self.classes or ()
        return scores_by_class(ax, scores, self._groups.codes, classes, self.frame.response_name)

    def _report(self) -> Report:
        lines: Report = ["", "Coefficients of linear discriminants:", Table(self.scaling, 7)]
        if len(variances := self.svd**2) > 1:
            shares = (variances / variances.sum()).map("{:.4f}".format)
            lines += ["", "Proportion of trace:", in_one_row(shares)]
        return [*super()._report(), *lines]
