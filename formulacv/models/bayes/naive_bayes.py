"""`naiveBayes`: within a class, the predictors are taken to be independent."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from formulacv.arguments import number
from formulacv.core.model import Model
from formulacv.core.plans import Plan
from formulacv.core.prediction import Predictions
from formulacv.core.response import Response
from formulacv.core.shortcuts import PredictionShortcut
from formulacv.errors import ArgumentError, FitError
from formulacv.formula.contrasts import FactorCoding, NumericCoding
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.transforms import Stability
from formulacv.keywords import explained
from formulacv.linalg.least_squares import row_blocks
from formulacv.models.candidates import frame_of, rows_to_predict
from formulacv.models.classifier import (
    counted_classes,
    in_one_row,
    posterior_outputs,
    refuse_other_inputs,
)
from formulacv.results import Report, Table
from formulacv.user_data import Data, PerRow, as_frame, as_series, check_alignment

_LOG_OF_ZERO = -1075 * np.log(2)  # a density below this rounds to 0


class _Normals(NamedTuple):
    """The numeric columns of a design, with their means and deviations as classes x columns."""

    columns: np.ndarray
    means: np.ndarray
    sd: np.ndarray


class _Levels(NamedTuple):
    """A factor, with its `counts` as classes x levels, and their `totals`; both include `laplace`.

    Whatever its contrasts, a 1 and its `columns` of the design, times `decoder`, give its dummies.
    """

    name: str
    labels: tuple[str, ...]
    columns: np.ndarray
    decoder: np.ndarray
    counts: np.ndarray
    totals: np.ndarray

    @property
    def chances(self) -> np.ndarray:
        return self.counts / self.totals[:, None]


@dataclass(frozen=True, repr=False, eq=False)
class NaiveBayes(Model):
    """The result of `naiveBayes`.

    Attributes
    ----------
    laplace, floor : float
        As given.
    """

    frame: ModelFrame
    laplace: float
    floor: float
    _response: Response
    _counts: np.ndarray
    _normals: _Normals
    _factors: tuple[_Levels, ...]

    family, settings, has_probabilities = None, ("laplace", "floor"), True
    description = "naive Bayes"

    @classmethod
    def of(
        cls, frame: ModelFrame, laplace: float, floor: float, earlier: Model | None = None
    ) -> NaiveBayes:
        refuse_other_inputs(frame, "naiveBayes")
        laplace, floor = number("laplace", laplace, 0), number("floor", floor, 1e-300)
        response, counts = counted_classes(frame, earlier)
        by_class = [frame.matrix.compress(response.y == k, axis=0) for k in range(len(counts))]
        sums = np.array([np.ones(len(rows)) @ rows for rows in by_class])
        factors = tuple(_factors(frame, np.column_stack([counts, sums]), laplace))
        numeric = frame.design.assign > 0
        for factor in factors:
            numeric[factor.columns] = False
        if len(columns := np.flatnonzero(numeric)) and counts.min() < 2:
            raise FitError(
                f"the class {(response.classes or ())[counts.argmin()]!r} has 1 row, too few for "
                "a standard deviation. Merge or drop so rare a class."
            )
        means, sd = np.empty((2, len(counts), len(columns)))
        for code, rows in enumerate(by_class if len(columns) else ()):
            # About the first row, so that a constant has a deviation of exactly 0.
            first, shifted = rows[0, columns], rows.T[columns] - rows[0, columns, None]
            means[code], sd[code] = first + shifted.mean(axis=1), shifted.std(axis=1, ddof=1)
        return cls(frame, laplace, floor, response, counts, _Normals(columns, means, sd), factors)

    def refit(self, frame: ModelFrame) -> NaiveBayes:
        return self.of(frame, self.laplace, self.floor, self)

    @property
    def response(self) -> Response:
        return self._response

    def _floored(self, values: np.ndarray) -> np.ndarray:
        return np.where(values > 0, values, self.floor)

    def _log_normal(self, residuals: np.ndarray, sd: np.ndarray) -> np.ndarray:
        sd = self._floored(sd)
        logs = -0.5 * np.square(residuals / sd) - np.log(sd * np.sqrt(2 * np.pi))
        logs[logs < _LOG_OF_ZERO] = np.log(self.floor)
        return logs

    def _log_odds(self, x: np.ndarray) -> np.ndarray:
        """Classes x rows of log posteriors, up to a constant for each row."""
        log_odds = np.repeat(np.log(self._counts)[:, None], len(x), axis=1)
        for factor in self._factors:
            effects = np.log(self._floored(factor.chances)) @ factor.decoder.T
            log_odds += effects[:, :1] + effects[:, 1:] @ x.T[factor.columns]
        columns, means, sd = self._normals
        for block in row_blocks(len(x), max(means.size, 1)):
            residuals = x[block].T[columns] - means[:, :, None]
            log_odds[:, block] += self._log_normal(residuals, sd[:, :, None]).sum(axis=1)
        return log_odds

    def predict_rows(self, rows: Rows) -> np.ndarray:
        return posterior_outputs(self._log_odds(rows.matrix))

    def prediction_shortcut(self, plan: Plan) -> PredictionShortcut | None:
        suits = plan.leaves_one_out and self.frame.stability is Stability.FIXED
        return _LeftOut(self, plan) if suits else None

    def predict(  # type: ignore[override]
        self, newdata: Data | None = None, type: str = "class", threshold: None = None
    ) -> Predictions:
        """Predict the rows used or new ones, with NaN for an incomplete row.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
        type : {"class", "raw", "response"}
            "raw", or "posterior", gives each class's probability; "response" the second's of two.
        threshold
            Refused, since it means one thing in e1071 and another for our other classifiers.

        Returns
        -------
        pandas.Series or pandas.DataFrame
        """
        if threshold is not None:
            raise ArgumentError(
                "threshold= has two meanings here. For e1071's, which replaces a probability of "
                "zero, write naiveBayes(..., floor=). For a cut-off, compare the posterior with "
                "it, as in predict(fit, newdata, type='response') > 0.2."
            )
        return self._predictions(self.outputs, *rows_to_predict(self.frame, newdata), type=type)

    @property
    def apriori(self) -> pd.Series:
        """The number of rows in each class."""
        return pd.Series(self._counts.copy(), list(self.classes or ()), name="rows")

    @property
    def prior(self) -> pd.Series:
        """Each class's share of the rows."""
        return (self.apriori / self.frame.n).rename("prior")

    @property
    def means(self) -> pd.DataFrame:
        """Each class's mean of each numeric predictor."""
        names = [self.frame.design.names[column] for column in self._normals.columns]
        return pd.DataFrame(self._normals.means.copy(), list(self.classes or ()), names)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """For each predictor, each class's mean and standard deviation, or shares of the levels."""
        classes, (columns, means, sd) = list(self.classes or ()), self._normals
        found = [(f.columns[0], f.name, f.chances, f.labels) for f in self._factors]
        for column, pair in zip(columns, np.stack([means.T, sd.T], axis=2)):
            found.append((column, self.frame.design.names[column], pair, ("mean", "sd")))
        return {
            name: pd.DataFrame(values, classes, list(labels))
            for _, name, values, labels in sorted(found, key=lambda each: each[0])
        }

    def _report(self) -> Report:
        lines = [*super()._report(), "", "A-priori probabilities:", in_one_row(self.prior)]
        lines += ["", "Conditional probabilities:"]
        for name, table in self.tables.items():
            lines += [Table(table.rename_axis(columns=name), 7), ""]
        return lines[:-1]


class _LeftOut(PredictionShortcut):
    """Leaving out a row changes only its own class's counts, means and deviations."""

    name = "updated counts and moments"

    def __init__(self, model: NaiveBayes, plan: Plan) -> None:
        self._model, self._plan = model, plan
        self.block_size = max(2**18 // (model.frame.matrix.shape[1] + len(model._counts)), 1)

    def predict(self, block: range) -> tuple[np.ndarray, np.ndarray]:
        model, rows = self._model, self._plan.tests_of(block)
        x, own = model.frame.matrix[rows], model.y[rows].astype(np.intp)
        # A class of one or two rows is refitted, so its arithmetic here need only be harmless.
        exact, n = model._counts[own] > 2, model._counts[own, None].clip(3)
        columns, means, sd = model._normals
        residuals, squares = x[:, columns] - means[own], (n - 1) * sd[own] ** 2
        left = squares - residuals**2 * n / (n - 1)
        exact &= (left >= 1e-4 * squares).all(axis=1)  # or else little is left but rounding
        logs = model._log_normal(residuals * n / (n - 1), np.sqrt(left.clip(0) / (n - 2)))
        without = np.log(n[:, 0] - 1) + logs.sum(axis=1)
        for factor in model._factors:
            level = (factor.decoder[0] + x[:, factor.columns] @ factor.decoder[1:]).argmax(axis=1)
            chances = (factor.counts[own, level] - 1) / (factor.totals[own] - 1).clip(1)
            without += np.log(model._floored(chances))
        log_odds = model._log_odds(x)
        log_odds[own, np.arange(len(own))] = without
        # Rounding decides between tied classes, so it must be the refit's.
        exact &= (log_odds > log_odds.max(axis=0) - 1e-9).sum(axis=0) == 1
        return posterior_outputs(log_odds), exact


def _factors(frame: ModelFrame, sums: np.ndarray, laplace: float) -> Iterator[_Levels]:
    """Each factor's table, from each class's count of rows and sums of the design's columns."""
    design = frame.design
    for position, (term, dummies) in enumerate(zip(frame.formula.terms, design.layout.dummies)):
        name = frame.formula.term_labels()[position]
        if len(term) > 1:
            raise ArgumentError(
                f"naiveBayes treats each predictor alone, so it cannot take {name}. Remove that "
                "term, or make a product one predictor, as in I(a * b)."
            )
        if isinstance(coding := design.codings[term[0]], NumericCoding):
            continue
        labels: tuple[str, ...]
        if isinstance(coding, FactorCoding):
            labels, coded = coding.labels, coding.rows_by_level(bool(dummies))
            levels = coding.declared_levels
        else:
            labels, coded, levels = ("FALSE", "TRUE"), np.eye(2)[:, not dummies :], 2
        if not len(columns := np.flatnonzero(design.assign == position + 1)):
            continue  # a fold has left it one level, which says nothing
        decoder = np.linalg.pinv(np.column_stack([np.ones(len(coded)), coded]))
        counts = np.abs(np.round(sums[:, [0, *columns + 1]] @ decoder))
        totals = sums[:, 0] + laplace * levels
        yield _Levels(name, labels, columns, decoder, counts + laplace, totals)


def _as_formula(x: Any, y: Any) -> tuple[Any, Any]:
    """A formula and data for a frame `x` with labels or logicals, which a matrix cannot hold."""
    if not hasattr(x, "columns") or isinstance(y, str):
        return x, y
    data, name = as_frame(x, "x"), "y"
    if all(dtype.kind in "fiu" for dtype in data.dtypes):
        return x, y
    classes = as_series(y, "y")
    check_alignment(y if isinstance(x, pd.DataFrame) else classes.array, data.index, "y")
    while name in data.columns:
        name += "_"
    return f"{name} ~ .", data.assign(**{name: classes.array})


@explained
def naiveBayes(
    formula: str | ArrayLike,
    data: Data | ArrayLike | None = None,
    laplace: float = 0,
    *,
    subset: PerRow | None = None,
    floor: float = 0.001,
) -> NaiveBayes:
    """The naive Bayes classifier, as ``naiveBayes`` of R's e1071 package.

    Within each class, a numeric predictor is normal, and a factor or a logical has a probability
    for each level.

    Parameters
    ----------
    formula, data, subset
        As in `lda`, without interactions. A frame of predictors may hold labels and logicals.
    laplace : float
        Added to each class's count of each level.
    floor : float
        Stands in for a probability, a density or a standard deviation of zero. It is the
        ``threshold`` of e1071's ``predict``.

    Returns
    -------
    NaiveBayes

    Examples
    --------
    >>> fit = naiveBayes("default ~ balance + student", load_data("Default"))
    >>> fit.tables["student"].round(3)
            No    Yes
    No   0.709  0.291
    Yes  0.619  0.381
    """
    return NaiveBayes.of(frame_of(*_as_formula(formula, data), subset=subset), laplace, floor)
