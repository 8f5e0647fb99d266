"""The model frame: the complete rows of a data set, with their design, response and weights."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError, DataError
from formulacv.formula.columns import Source
from formulacv.formula.design import Design, Layout
from formulacv.formula.expressions import Learned, RowsOf, refuse_looking_across_rows
from formulacv.formula.formula import Formula, bind, parsed, updated
from formulacv.formula.gaps import complete_rows, incomplete
from formulacv.formula.limits import within_memory
from formulacv.formula.new_data import new_columns
from formulacv.formula.options import Options, add_offset, offset_of, weights_of
from formulacv.formula.patsy_bridge import Values
from formulacv.formula.ready_matrix import matrix_formula
from formulacv.formula.scope import Scope
from formulacv.formula.transforms import Stability
from formulacv.formula.values import Factor, Value, take
from formulacv.user_data import as_series, check_alignment


class Rows(NamedTuple):
    """What a model needs to predict some rows."""

    matrix: np.ndarray
    offset: np.ndarray | None


class ModelFrame:
    """A formula on the complete rows of some data.

    Attributes
    ----------
    matrix, offset, weights, response
        The design matrix, and a value for each of the `n` rows (offset and weights may be None).
    rows
        Each row's position in the original data. Methods take positions in this frame instead.
    dropped
        How many rows were left out as incomplete.
    """

    def __init__(self, formula: Formula, source: Source, options: Options) -> None:
        self.formula, self.source, self.options = formula, source, options
        self._learned_alone = False
        if not len(source.index) or options.subset is not None and not len(options.subset):
            empty = "subset" if len(source.index) else "the data"
            raise DataError(f"no rows to fit: {empty} is empty.")
        with np.errstate(all="ignore"):
            # As in R, terms are learned on every row, whatever the subset. The response is
            # never learned again, so that it is the same target in every fold.
            values = Values(formula, formula.columns, len(source.index), {})
            self._response_learned: Learned = {}
            response = self._evaluate_response(values.columns)
            weights = weights_of(source, options.weights)
            offset = offset_of(values)
            rows, self.dropped = complete_rows(values, response, weights, offset, options.subset)
            self._layout = Layout(values)
            kept = None if response is None else take(response, rows)
            self.response: Any = (
                kept.with_levels(kept.used_levels()) if isinstance(kept, Factor) else kept
            )
            self.weights: np.ndarray | None = None if weights is None else take(weights, rows)
            self.offset: np.ndarray | None = None if offset is None else take(offset, rows)
            self.rows = np.arange(values.n) if rows is None else rows
            self.n = values.n = len(self.rows)
            self.covers_source = rows is None
            values.computed = {v: take(value, rows) for v, value in values.computed.items()}
            self._learn(values, {})

    def _with_effects(self) -> "ModelFrame":
        """This frame, unless a factor is constant. A training fold may lose all but one level."""
        for coding in self.design.factors().values():
            if len(coding.labels) < 2:
                raise DataError(
                    f"{coding.name} has only one level, {coding.labels[0]!r}, in the rows used, "
                    "so it has no effect to estimate. Remove it from the formula."
                )
        return self

    def _evaluate_response(self, columns: Mapping[str, Value]) -> Any:
        response = self.formula.response
        return response and response.expression.evaluate(columns, self._response_learned)

    def _learn(self, values: Values, codings: dict[int, Any]) -> None:
        self.design = Design(self._layout, values, codings)
        self.matrix = self.design.matrix(values)
        self._factors: dict[int, Any] = {v: values[v] for v in self.design.factors()}

    @property
    def index(self) -> pd.Index:
        """The rows' labels in the data."""
        return self.source.index if self.covers_source else self.source.index.take(self.rows)

    @property
    def response_name(self) -> str:
        return self.formula.response.name if self.formula.response else ""

    @cached_property
    def stability(self) -> Stability:
        """How the matrix would change if it were learned on other rows."""
        return self._layout.stability(self.design.learned)

    def row_count(self) -> str:
        """How many rows are used, for a printout."""
        left_out = f" ({self.dropped:,} incomplete left out)" if self.dropped else ""
        return f"{self.n:,} row{'s' * (self.n != 1)}{left_out}"

    def factor_codes(self) -> list[np.ndarray]:
        """For each factor among the predictors, every row's level."""
        return [factor.values for factor in self._factors.values()]

    def per_row(self, value: Any, name: str) -> pd.Series:
        """An argument such as `strata`, on this frame's rows and without gaps.

        It is a column's name, or a vector for the rows of the data or for just the rows used.
        """
        total = len(self.source.index)
        if isinstance(value, str) or len(as_series(value, name)) != self.n or self.n == total:
            series = self.source.per_row(value, name)
            series = series if self.covers_source else series.take(self.rows)
        else:
            check_alignment(value, self.index, name)
            series = as_series(value, name)
        if series.hasnans:
            row = self.index[int(series.isna().to_numpy().argmax())]
            raise DataError(f"{name} has no value for row {row}. Fill it in, or drop that row.")
        return series

    def refuse_unlearnable(self) -> None:
        """Refuse users' functions that look across rows, before any fold is fitted."""
        if self.stability is Stability.LEARNED:
            with np.errstate(all="ignore"):
                for variable in self.formula.inputs():
                    refuse_looking_across_rows(
                        variable.expression, self.formula.columns, self.rows, self.design.learned
                    )

    def restricted(self, positions: np.ndarray) -> "ModelFrame":
        """Some of these rows, repeats allowed, on the same design."""
        part = self._with_rows(positions)
        part.matrix = self.matrix.take(positions, axis=0)
        part._factors = {v: take(factor, positions) for v, factor in self._factors.items()}
        return part

    def with_columns(self, columns: np.ndarray) -> "ModelFrame":
        """These rows, with only some columns of the design."""
        part = copy.copy(self)
        part.design, part.matrix = self.design.narrowed(columns), self.matrix.take(columns, axis=1)
        return part

    def refuse_if_narrowed(self) -> None:
        if self.design.is_narrowed:
            raise ArgumentError(
                "this model's columns were chosen on all its rows, so it has no formula to refit, "
                "and resampling it would leak. Pass the result of screen() itself."
            )

    def _with_rows(self, positions: np.ndarray) -> "ModelFrame":
        part = copy.copy(self)
        part.rows, part.n, part.covers_source = self.rows[positions], len(positions), False
        part.response, part.weights, part.offset = (
            None if value is None else take(value, positions)
            for value in (self.response, self.weights, self.offset)
        )
        return part

    def relearn(self, train: np.ndarray, keep_levels: bool = False) -> "ModelFrame":
        """This formula learned afresh on some of these rows, and on nothing else.

        With `keep_levels`, a fixed factor keeps its columns even for a level that they lack.
        """
        if self.stability is Stability.FIXED and (keep_levels or self._keeps_levels(train)):
            part = self.restricted(train)
            part._learned_alone = True
            return part
        part = self._with_rows(train)
        part._learned_alone = True
        with np.errstate(all="ignore"):
            values = self._values(part.rows, {})
            part._learn(values, self._fixed_codings() if keep_levels else {})
            part.offset = offset_of(values)
            gaps = incomplete(values, part.offset) if self.stability else None
        if gaps is not None and gaps.all():
            raise DataError("a learned term is undefined on every training row of a fold.")
        # As in R, rows on which a learned term is undefined are left out of the fit.
        return part if gaps is None else part.restricted(np.flatnonzero(~gaps))

    def _keeps_levels(self, train: np.ndarray) -> bool:
        return all(
            np.count_nonzero(np.bincount(self._factors[v].values[train])) == len(coding.labels)
            for v, coding in self.design.factors().items()
        )

    def _fixed_codings(self) -> dict[int, Any]:
        variables, learned = self.formula.variables, self.design.learned
        codings = self.design.factors().items()
        return {
            v: coding for v, coding in codings if not variables[v].expression.stability(learned)
        }

    def _values(self, rows: np.ndarray, learned: dict[str, Any]) -> Values:
        return Values(self.formula, RowsOf(self.formula.columns, rows), len(rows), learned)

    @within_memory
    def with_formula(self, text: str) -> "ModelFrame":
        """Another formula on these rows, less any that it finds incomplete."""
        self.refuse_if_narrowed()
        formula = _bound(text, self.source, self.options.offset, self.formula.frozen)
        subset = None if self.covers_source else self.rows
        frame = ModelFrame(formula, self.source, self.options._replace(subset=subset))
        frame.options, frame.dropped = self.options, frame.dropped + self.dropped
        return frame.relearn(np.arange(frame.n)) if self._learned_alone else frame._with_effects()

    def updated(self, change: str | None = None, **arguments: Any) -> "ModelFrame":
        """The frame after R's `update`; `arguments` are data, subset, weights and offset."""
        self.refuse_if_narrowed()
        source = Source(arguments.pop("data")) if "data" in arguments else self.source
        options = self.options._asdict() | arguments
        text = self.formula.text if change is None else updated(self.formula, change, source)
        return model_frame(text, source, frozen=self.formula.frozen, **options)

    def on_other_data(self, data: Any) -> "ModelFrame | None":
        """This recipe on `data`; `None` if that is the data it already has."""
        source = Source(data)
        if source.frame.equals(self.source.frame) or not self.source.names:
            check_alignment(source.frame, self.source.index, "data")
            return None
        if source.has_rows_of(self.source.frame):
            return self.updated(data=source.frame)
        # Positions and vectors describe the old rows, so they cannot follow to other ones.
        subset = self.options.subset
        vectors = {k: v for k, v in self.options._asdict().items() if not isinstance(v, str | None)}
        if subset is not None and source.has_rows_of(self.source.frame.take(subset)):
            moved = {name: vector[subset] for name, vector in vectors.items() if name != "subset"}
            return self.updated(data=source.frame, subset=None, **moved)
        if vectors:
            raise ArgumentError(
                f"the model was fitted with {min(vectors)}= for other rows than this data has. "
                "Pass the data that it was fitted to; or take the subset first, and give weights "
                "and offsets by the name of a column."
            )
        return self.updated(data=source.frame)

    def rows_of(self, newdata: Any = None) -> tuple[Rows, pd.Index]:
        """The rows to predict, and their labels: those of `newdata`, or else these."""
        if newdata is None:
            return Rows(self.matrix, self.offset), self.index
        return self.new_rows(newdata)

    def held_out(self, whole: "ModelFrame", test: np.ndarray, unseen: str = "error") -> Rows:
        """Rows `test` of the frame that this one was taken from, built by this one's design."""
        if self.design is whole.design:
            offset = None if whole.offset is None else whole.offset[test]
            return Rows(whole.matrix.take(test, axis=0), offset)
        values = self._values(whole.rows[test], self.design.learned)
        remedy = (
            "Remove it from the formula, merge its rare levels, or pass unseen='average' to cv()."
        )
        rows = self._build(values, unseen, "is missing from a training fold", remedy)
        with np.errstate(all="ignore"):
            gaps = incomplete(values, rows.offset) if self.stability else None
        if gaps is not None:
            raise DataError(
                f"a term of {self.formula.text[:80]}, learned on a training fold, is undefined for "
                f"the held-out row {whole.index[test[gaps.argmax()]]}. Rewrite it so that it "
                "takes values beyond the training range."
            )
        return rows

    @within_memory
    def new_rows(self, newdata: Any, unseen: str = "error") -> tuple[Rows, pd.Index]:
        """The rows of other data, and their labels. An incomplete row is NaN."""
        bare = isinstance(newdata, np.ndarray) and newdata.dtype.names is None
        source = Source(pd.DataFrame(np.atleast_2d(newdata)) if bare else newdata, "newdata")
        columns = new_columns(self.formula, self.formula.inputs(), source, self.options.offset)
        values = Values(self.formula, columns, len(source.index), self.design.learned)
        remedy = "Drop those rows, or fit the model to data that has the level."
        rows = self._build(
            values, unseen, "is not in the data that the model was fitted to", remedy
        )
        with np.errstate(all="ignore"):
            gaps = incomplete(values, rows.offset)
        if gaps is not None:
            rows.matrix[gaps] = np.nan
        return rows, source.index

    def new_response(self, data: Any) -> Value:
        """The response in other data, with the same meaning and codes as here."""
        assert self.formula.response is not None
        columns = new_columns(self.formula, [self.formula.response], Source(data), None)
        with np.errstate(all="ignore"):
            value = self._evaluate_response(columns)
        if not isinstance(value, Factor):
            return value
        coded = value.with_levels(self.response.levels)
        if (strays := value.values[(coded.values < 0) & (value.values >= 0)]).size:
            raise DataError(
                f"the response has the class {value.labels[strays[0]]!r}, which the model never "
                "saw. Drop those rows, or check the spelling."
            )
        return coded

    def _build(self, values: Values, unseen: str, problem: str, remedy: str) -> Rows:
        with np.errstate(all="ignore"):
            for variable, coding in self.design.factors().items():
                level = coding.unseen_level(values[variable])
                if level is not None and unseen == "error":
                    raise DataError(
                        f"the level {level!r} of {coding.name} {problem}, so its rows cannot be "
                        f"predicted. {remedy}"
                    )
            return Rows(self.design.matrix(values), offset_of(values))


def _bound(text: str, source: Source, offset: Any, frozen: Mapping[str, Any] | None) -> Formula:
    formula = bind(text, source, Scope(frozen))
    if not source.has_rows:
        raise ArgumentError(f"{text!r} names no column, so it needs data= to count the rows.")
    add_offset(formula, source, offset)
    return formula


@within_memory
def model_frame(
    formula: str,
    data: Any,
    *,
    subset: Any = None,
    weights: Any = None,
    offset: Any = None,
    frozen: Mapping[str, Any] | None = None,
    needs_response: bool = True,
) -> ModelFrame:
    """Bind a formula to data. `frozen` holds values that an earlier fit took from its caller."""
    parsed(formula)  # first, in case the formula and the data were swapped
    source = data if isinstance(data, Source) else Source(data)
    bound = _bound(formula, source, offset, frozen)
    if needs_response and bound.response is None:
        raise ArgumentError(f"{formula!r} has no response. Write one to the left of the ~.")
    return ModelFrame(bound, source, Options.read(source, subset, weights, offset))._with_effects()


@within_memory
def matrix_frame(
    x: Any, y: Any, *, subset: Any = None, weights: Any = None, offset: Any = None
) -> ModelFrame:
    """The frame of `y ~ x` for a ready matrix, whose columns keep their names or get V1, V2, ..."""
    source = Source(None)
    formula = matrix_formula(x, y, source)
    add_offset(formula, source, offset)
    return ModelFrame(formula, source, Options.read(source, subset, weights, offset))
