"""The model frame: the complete rows of a data set, with their design, response and weights."""

import copy
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError, DataError, FormulaError, counted, did_you_mean
from formulacv.formula.across_rows import (
    has_gaps,
    refuse_changed,
    refuse_looking_across,
    same_values,
)
from formulacv.formula.builder import Values
from formulacv.formula.columns import sorted_codes
from formulacv.formula.contrasts import Coding
from formulacv.formula.copies import earlier_copies, numbered_alike
from formulacv.formula.design import Design, Layout
from formulacv.formula.expressions import Context, Learned, RowsOf
from formulacv.formula.formula import Formula, Variable
from formulacv.formula.freezing import UserFunction
from formulacv.formula.gaps import complete_rows, incomplete
from formulacv.formula.learning import learn
from formulacv.formula.limits import within_memory
from formulacv.formula.new_data import new_columns, refuse_unseen_levels
from formulacv.formula.options import Options, offset_of
from formulacv.formula.panel import Grouping, is_nested
from formulacv.formula.rows import Places, Rows
from formulacv.formula.source import Source, Subset
from formulacv.formula.transforms import Stability
from formulacv.formula.values import Factor, Value, take
from formulacv.user_data import Data, PerRow, as_series, check_alignment


class ModelFrame:
    """A formula on the complete rows of some data. `building.py` makes them.

    Attributes
    ----------
    matrix, offset, weights, response
        The design matrix, and a value for each of the `n` rows (offset and weights may be None).
    parts
        For each part of the formula after a bar, such as the instruments, its own frame on the
        same rows.
    rows
        Each row's position in the original data. Methods take positions in this frame instead.
    dropped
        How many rows were left out as incomplete.
    """

    # Whether its terms were learned on its own rows, rather than on all of the data.
    learned_alone = False
    # What a bootstrap made of it: a response that is not the data's; the cluster, if clusters were
    # drawn, of each row of the data; and the coefficients that have lost their usual meaning.
    simulated = False
    drawn_clusters: np.ndarray | None = None
    unidentified: frozenset[str] = frozenset()

    def __init__(
        self,
        formula: Formula,
        source: Source,
        options: Options,
        subset: np.ndarray | None,
        weights: np.ndarray | None,
    ) -> None:
        self.formula, self.source, self.options = formula, source, options
        self.subset, self.source_weights = subset, weights
        self.parts: dict[str, ModelFrame] = {}
        if not len(source.index) or subset is not None and not len(subset):
            empty = "subset" if len(source.index) else "the data"
            raise DataError(f"no rows to fit: {empty} is empty.")
        # As in R, terms are learned on every row, whatever the subset. The response is never
        # learned again, so that it is the same target in every fold.
        self._at_fit = context = Context(formula.columns, {}, source.index)
        self._tried_on_parts: set[str] = set()
        with np.errstate(all="ignore"):
            learn((each.expression for each in formula.everything()), context)
            values = Values(formula, context, len(source.index))
            response = formula.response and formula.response.expression.evaluate(context)
            offset = offset_of(values)
            rows, self.dropped = complete_rows(values, response, weights, offset, subset)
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
            self._build(values, {})
        for each in (*formula.frozen.values(), *context.learned.values()):
            if isinstance(each, UserFunction):
                each.freeze()
        if context.known:
            users = {c.node.text for each in formula.everything() for c in each.user_calls()}
            context.known = {text: context.known[text] for text in users & context.known.keys()}

    def _build(self, values: Values, codings: dict[int, Coding]) -> None:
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

    @property
    def own_rows(self) -> Rows:
        return Rows(self.matrix, self.offset, self._places(self.source, self.rows))

    def _places(self, source: Source, rows: np.ndarray, unseen: str = "error") -> Places | None:
        return Places(source, rows, unseen) if self.formula.groupings else None

    @cached_property
    def stability(self) -> Stability:
        """How the matrix would change if it were learned on other rows."""
        return self._layout.stability(self.design.learned)

    def row_count(self) -> str:
        """How many rows are used, for a printout."""
        left_out = f" ({self.dropped:,} incomplete left out)" if self.dropped else ""
        return f"{counted(self.n, 'row')}{left_out}"

    def factor_codes(self) -> list[np.ndarray]:
        """For each factor among the predictors, every row's level."""
        return [factor.values for factor in self._factors.values()]

    def distinct_rows(self) -> np.ndarray | None:
        """A number for each row, which its copies share; `None` if no row has a copy."""
        if self.covers_source and self.source.index.is_unique:
            return None
        return numbered_alike(self.source, self.formula.columns, self.rows)

    def per_row(self, value: PerRow, name: str) -> pd.Series:
        """An argument such as `strata`, on this frame's rows and without gaps.

        It is a column's name, or a vector for the rows of the data or for just the rows used.
        """
        if isinstance(value, str) and not self.source.has_key(value.lstrip("~ ")):
            if all(map(self.source.has_key, keys := value.lstrip("~ ").split("^"))):  # as in fixest
                codes = self.source.grouping(*keys).codes
                return self.per_row(np.where(codes < 0, np.nan, codes), name)
            raise DataError(
                f"no column named {value!r}.{did_you_mean(value, self.source.names)} A fit keeps "
                "its own copy of the data, which lacks any column added since; for such a one, "
                f"pass the values, as in {name}=data[{value!r}]."
            )
        if self._is_for_rows_used(value, name):
            series = as_series(value, name)
            check_alignment(value if self.source.labelled else series.array, self.index, name)  # type: ignore[arg-type]
        else:
            series = self.source.per_row(value, name)
            series = series if self.covers_source else series.take(self.rows)
        if series.hasnans:
            row = self.index[int(series.isna().to_numpy().argmax())]
            raise DataError(f"{name} has no value for row {row}. Fill it in, or drop that row.")
        return series

    def _is_for_rows_used(self, value: PerRow, name: str) -> bool:
        if isinstance(value, str) or self.covers_source or len(as_series(value, name)) != self.n:
            return False
        ours = isinstance(value, pd.Series) and value.index.equals(self.index)
        return ours or self.n != len(self.source.index)

    def cluster_codes(self, cluster: PerRow, used: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Number the clusters of the rows `used` from 0. A cluster drawn twice is two clusters."""
        codes = sorted_codes(self.per_row(cluster, "cluster").iloc[used], "cluster")
        return self._copies_apart(codes, self.rows[used])

    def group_codes(self, grouping: Grouping) -> np.ndarray:
        """Number these rows' groups, perhaps with numbers to spare. Copies count as clusters do."""
        codes = grouping.codes if self.covers_source else grouping.codes.take(self.rows)
        return self._copies_apart(codes, self.rows)

    def _copies_apart(self, codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
        # A group that reaches across the drawn clusters, as a year does across firms, stays one.
        if self.drawn_clusters is None or not is_nested(codes, self.drawn_clusters[rows]):
            return codes
        return pd.factorize(codes * self.n + earlier_copies(rows))[0]

    def refuse_unlearnable(self) -> None:
        """Refuse terms that cannot be learned on a training fold alone, before any is fitted."""
        for frame in (self, *self.parts.values()):
            if frame.formula.from_fits:
                raise FormulaError(
                    f"{min(frame.formula.from_fits)} was learned from the response of every row, "
                    "so it would leak into each fold. Write that model's terms into this formula."
                )
            if frame.stability is Stability.LEARNED:
                frame._try_user_functions(frame.formula.inputs())

    def _try_user_functions(self, variables: Iterable[Variable], across: bool = True) -> None:
        with np.errstate(all="ignore"):
            for call in (call for variable in variables for call in variable.user_calls()):
                refuse_changed(call, self._at_fit)
                if across and call.node.text not in self._tried_on_parts:
                    refuse_looking_across(call, self._at_fit, self.rows)
                    self._tried_on_parts.add(call.node.text)

    def refuse_if_narrowed(self) -> None:
        if self.design.is_narrowed:
            raise ArgumentError(
                "this model's columns were chosen on all its rows, so it has no formula to refit, "
                "and resampling it would leak. Pass the result of screen() itself."
            )

    def _with_rows(self, positions: np.ndarray) -> "ModelFrame":
        frame = copy.copy(self)
        frame.rows, frame.n, frame.covers_source = self.rows[positions], len(positions), False
        frame.response, frame.weights, frame.offset = (
            None if value is None else take(value, positions)
            for value in (self.response, self.weights, self.offset)
        )
        return frame

    def restricted(self, positions: np.ndarray) -> "ModelFrame":
        """Some of these rows, repeats allowed, on the same design."""
        frame = self._with_rows(positions)
        frame.matrix = self.matrix.take(positions, axis=0)
        frame._factors = {v: take(factor, positions) for v, factor in self._factors.items()}
        frame.parts = {name: part.restricted(positions) for name, part in self.parts.items()}
        return frame

    def resampled(self, positions: np.ndarray, clusters: np.ndarray | None) -> "ModelFrame":
        """Like `restricted`, for a bootstrap: `update` of its fit stays on the resample."""
        frame = self.restricted(positions)
        frame.subset = frame.rows
        if clusters is not None:
            frame.drawn_clusters = np.zeros(len(self.source.index), np.intp)
            frame.drawn_clusters[self.rows] = clusters
        frame.options = self.options._replace(subset=Subset(frame.rows, self.source, "subset="))
        return frame

    def with_response(self, y: Value) -> "ModelFrame":
        """These rows, with a simulated response."""
        frame = copy.copy(self)
        frame.response, frame.simulated = y, True
        return frame

    def with_columns(self, columns: np.ndarray) -> "ModelFrame":
        """These rows, with only some columns of the design."""
        frame = copy.copy(self)
        frame.design, frame.matrix = self.design.narrowed(columns), self.matrix.take(columns, 1)
        return frame

    def relearn(self, train: np.ndarray, keep_levels: bool = False) -> "ModelFrame":
        """This formula learned afresh on some of these rows, and on nothing else.

        With `keep_levels`, a fixed factor keeps its columns even for a level that they lack.
        """
        frame, gaps = self._relearned(train, keep_levels)
        parts = {name: part._relearned(train, keep_levels) for name, part in self.parts.items()}
        frame.parts = {name: part for name, (part, _) in parts.items()}
        found = [mask for mask in (gaps, *(mask for _, mask in parts.values())) if mask is not None]
        if not found:
            return frame
        # As in R, rows on which a learned term is undefined are left out of the fit.
        kept = np.flatnonzero(~np.logical_or.reduce(found))
        if not len(kept):
            raise DataError("a learned term is undefined on every training row of a fold.")
        return frame.restricted(kept)

    def _relearned(
        self, train: np.ndarray, keep_levels: bool
    ) -> tuple["ModelFrame", np.ndarray | None]:
        if self.stability is Stability.FIXED and (keep_levels or self.keeps_levels(train)):
            frame, gaps = self.restricted(train), None
        else:
            frame = self._with_rows(train)
            with np.errstate(all="ignore"):
                values = self._values(frame.rows, {})
                learn((each.expression for each in self.formula.inputs()), values.context)
                frame._build(values, self._fixed_codings() if keep_levels else {})
                frame.offset = offset_of(values)
                gaps = incomplete(values, frame.offset) if self.stability else None
        frame.learned_alone = True
        return frame, gaps

    def rebuilt(
        self, rows: Context, stability: Stability, keep_levels: bool
    ) -> "ModelFrame | None":
        """These `rows` by what was learned on others; `None` if that leaves a term undefined."""
        frame, values = copy.copy(self), Values(self.formula, rows, self.n)
        frame._build(values, self._fixed_codings() if keep_levels else {})
        frame.offset, frame.stability = offset_of(values), stability
        return frame if incomplete(values, frame.offset) is None else None

    def keeps_levels(self, positions: np.ndarray | slice) -> bool:
        """Whether some of these rows hold every level that the design has."""
        return all(
            np.count_nonzero(np.bincount(self._factors[v].values[positions])) == len(coding.labels)
            for v, coding in self.design.factors().items()
        )

    def _fixed_codings(self) -> dict[int, Coding]:
        variables, learned = self.formula.variables, self.design.learned
        codings = self.design.factors().items()
        return {
            v: coding for v, coding in codings if not variables[v].expression.stability(learned)
        }

    def _values(
        self, rows: np.ndarray, learned: Learned, changed: Mapping[str, Value] | None = None
    ) -> Values:
        columns = RowsOf(self.formula.columns, rows)
        columns.update(changed or {})
        return Values(self.formula, Context(columns, learned), len(rows))

    def held_out(
        self,
        whole: "ModelFrame",
        test: np.ndarray,
        unseen: str = "error",
        forecasts: Mapping[str, Value] | None = None,
    ) -> Rows:
        """Rows `test` of the frame that this one was taken from, built by this one's design.

        `forecasts` stand in for some of their columns.
        """
        places = self._places(self.source, whole.rows[test], unseen)
        if self.design is whole.design and not forecasts:
            return Rows(whole.matrix, whole.offset).take(test)._replace(places=places)
        values = self._values(whole.rows[test], self.design.learned, forecasts)
        with np.errstate(all="ignore"):
            if unseen == "error":
                refuse_unseen_levels(self.design.factors(), values, in_a_fold=True)
            rows = Rows(self.design.matrix(values), offset_of(values), places)
            gaps = incomplete(values, rows.offset) if self.stability else None
        if gaps is not None:
            raise DataError(
                f"a term of {self.formula.text[:80]}, learned on a training fold, is undefined for "
                f"the held-out row {whole.index[test[gaps.argmax()]]}. Rewrite it so that it "
                "takes values beyond the training range."
            )
        return rows

    def rows_of(self, newdata: Data | None = None) -> tuple[Rows, pd.Index]:
        """The rows to predict, and their labels: those of `newdata`, or else these."""
        return (self.own_rows, self.index) if newdata is None else self.new_rows(newdata)

    def read_new(self, source: Source, variables: list[Variable]) -> Mapping[str, Value]:
        """The columns behind some variables in other data, if their functions can go there."""
        source.follow(self.source)
        columns = new_columns(self.formula, variables, source, self.options.offset)
        if self._at_fit.known:
            is_same = all(same_values(v, self.formula.columns[name]) for name, v in columns.items())
            self._try_user_functions(variables, across=not is_same)
        return columns

    @within_memory
    def new_rows(self, newdata: Data, unseen: str = "error") -> tuple[Rows, pd.Index]:
        """The rows of other data, and their labels. An incomplete row is NaN."""
        bare = isinstance(newdata, np.ndarray) and newdata.dtype.names is None
        source = Source(pd.DataFrame(np.atleast_2d(newdata)) if bare else newdata, "newdata")  # type: ignore[arg-type]
        context = Context(self.read_new(source, self.formula.inputs()), self.design.learned)
        values = Values(self.formula, context, len(source.index))
        with np.errstate(all="ignore"):
            if unseen == "error":
                refuse_unseen_levels(self.design.factors(), values, in_a_fold=False)
            places = self._places(source, np.arange(values.n), unseen)
            rows = Rows(self.design.matrix(values), offset_of(values), places)
            gaps = incomplete(values, rows.offset)
            # Filling gaps with a mean, say, shows only in rows that have gaps, as these may.
            for call in (call for each in self.formula.inputs() for call in each.user_calls()):
                if call.node.text in context.known and has_gaps(call, context):
                    refuse_looking_across(call, context, np.arange(values.n))
        if gaps is not None:
            rows.matrix[gaps] = np.nan
        return rows, source.index

    def new_response(self, data: Data) -> Value:
        """The response in other data, with the same meaning and codes as here."""
        assert (response := self.formula.response) is not None
        context = Context(self.read_new(Source(data), [response]), self._at_fit.learned)
        with np.errstate(all="ignore"):
            value = response.expression.evaluate(context)
        if not isinstance(value, Factor):
            return value
        coded = value.with_levels(self.response.levels)
        if (strays := value.values[(coded.values < 0) & (value.values >= 0)]).size:
            raise DataError(
                f"the response has the class {value.labels[strays[0]]!r}, which the model never "
                "saw. Drop those rows, or check the spelling."
            )
        return coded
