"""Which rows, each left out alone, leave a formula's terms the same thing to learn.

The median of 1, 2, 3, 4, 5, 6 is 4 without any one of the first three values, and 3 without any
one of the last three. So the six folds of leave-one-out have just two designs between them. Each
is learned once, on the training rows of one of its folds, and is then as good as fixed.

Nothing is guessed. A call says what it `reads` of its data (see `Reading`), and rows share a design
only if all those readings are the same without either. A call that does not say, such as `mean`,
makes every fold its own. A user's function can say nothing, so it is run again in every fold.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from formulacv.errors import FormulaCVError, gathering_warnings
from formulacv.formula.across_rows import same_values
from formulacv.formula.expressions import Call, Context, Learned, RowsOf
from formulacv.formula.frame import ModelFrame
from formulacv.formula.learning import learn
from formulacv.formula.transforms import Quantiles, Reading, Stability, quantile_places
from formulacv.formula.values import Unusable, Value, array_of, as_factor, take, vector


class SharedDesign(NamedTuple):
    """All the rows, in a `frame` built by what was learned without one of them.

    `everywhere` has the values that the user's own functions gave for it.
    """

    frame: ModelFrame
    everywhere: Context

    @property
    def has_black_boxes(self) -> bool:
        return bool(_black_boxes(self.frame))

    def holds_without(self, row: int) -> bool:
        """Whether the user's functions give the same values in the fold that leaves `row` out."""
        return _is_row_by_row(self.frame, self.everywhere, row)


class OneOut:
    """The folds of leave-one-out on a frame, sorted by what they learn."""

    def __init__(self, frame: ModelFrame) -> None:
        self._frame = frame
        self._columns = RowsOf(frame.formula.columns, frame.rows)
        self._inputs = [each.expression for each in frame.formula.inputs()]
        # Inner calls come first. One is settled if, in each group, all folds learn it alike.
        self._settled: dict[str, Call] = {}
        parts = [part for each in self._inputs for part in each.walk() if isinstance(part, Call)]
        for call in reversed(parts):
            if self._can_settle(call):
                self._settled[call.node.text] = call
        self._stability = frame.design.layout.stability(frame.design.learned, self._settled)

    def _can_settle(self, call: Call) -> bool:
        learned = self._frame.design.learned
        if any(each.stability(learned, self._settled) for each in call.arguments()):
            return False
        if call.function.role == "transform":
            return getattr(learned[call.node.text].state, "reads", None) is not None
        return call.per_row if call.function.role == "opaque" else call.function.reads is not None

    def groups(self) -> np.ndarray | None:
        """A number for each row, shared by rows whose folds learn alike; `None` if unknown."""
        if self._stability is Stability.LEARNED or self._frame.parts:
            return None
        groups = np.zeros(self._frame.n, dtype=np.intp)
        calls = [call for call in self._settled.values() if call.function.learns]
        try:
            with gathering_warnings(), np.errstate(all="ignore"):
                # In cut(x - median(x), 3), what `cut` reads depends on the group's median.
                for passes in sorted({call.passes for call in calls}):
                    groups = self._split(groups, [call for call in calls if call.passes == passes])
        except (FormulaCVError, Unusable):  # a refit will say what is wrong, if anything is
            return None
        return groups

    def _split(self, groups: np.ndarray, calls: list[Call]) -> np.ndarray:
        finer, used = np.empty_like(groups), 0
        for rows in members(groups):
            codes = np.zeros(len(rows), dtype=np.intp)
            if len(rows) > 1:
                everywhere = self._learned_without(rows[0])
                for more in (each for call in calls for each in _codes(call, everywhere)):
                    codes = pd.factorize(codes * (len(groups) + 2) + more[rows] + 1)[0]
            finer[rows] = used + codes
            used += codes.max() + 1
        return finer

    def _learned_without(self, row: int) -> Context:
        learned: Learned = {}
        learn(self._inputs, Context(RowsOf(self._columns, _others(self._frame.n, row)), learned))
        everywhere = Context(self._columns, learned)
        if not _is_row_by_row(self._frame, everywhere, row):
            raise Unusable("a function looks across rows")
        return everywhere

    def design_without(self, row: int, keep_levels: bool) -> SharedDesign | None:
        """The design that the group of `row` shares, if it can build every row."""
        try:
            with np.errstate(all="ignore"):
                everywhere = self._learned_without(row)
                frame = self._frame.rebuilt(everywhere, self._stability, keep_levels)
        except (FormulaCVError, Unusable):
            return None
        return None if frame is None else SharedDesign(frame, everywhere)


def members(groups: np.ndarray) -> list[np.ndarray]:
    """The positions in each group, for groups numbered from 0."""
    return np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])


def _others(n: int, row: int) -> np.ndarray:
    others = np.arange(n - 1)
    others[row:] += 1
    return others


def _codes(call: Call, everywhere: Context) -> Iterator[np.ndarray]:
    """For each reading that a call takes, a code from -1 to n for each row that may be left out."""
    data, settings = call.given(everywhere)
    readings: tuple[Reading, ...] | None
    if call.function.reads is not None:
        readings = call.function.reads(**settings)
    else:
        readings = everywhere.learned[call.node.text].state.reads
    if readings is None:
        raise Unusable("with this group's settings, it does not say what it reads")
    columns = [value for value, argument in zip(data, call.data) if argument.per_row]
    for reading in readings if columns else ():
        if isinstance(reading, Quantiles):
            yield from (_by_order(vector(column), reading) for column in columns)
        else:
            yield _by_rarity(columns[: reading.arguments])


def _by_order(values: np.ndarray, reading: Quantiles) -> np.ndarray:
    """Without a row, the k-th smallest value is the old k-th if the row was above it, or else the
    next. So all that matters is which of those values the row exceeds, where the next differs.
    """
    if np.isinf(values).any():
        raise Unusable("an infinite value stops some folds and not others")
    counted = (values >= reading.low) & (values <= reading.high)
    ordered = np.sort(values[counted])
    if len(ordered) < 2:
        return counted - 1
    places = np.union1d(*quantile_places(len(ordered) - 1, reading.shares)[:2])
    steps = ordered[places[ordered[places] < ordered[places + 1]]]
    return np.where(counted, steps.searchsorted(values), -1)


def _by_rarity(columns: list[Value]) -> np.ndarray:
    """Only a row that alone has its combination of levels takes one away."""
    cells = np.zeros(len(array_of(columns[0])), dtype=np.intp)
    for factor in map(as_factor, columns):
        cells = pd.factorize(cells * (len(factor.levels) + 1) + factor.values + 1)[0]
    return np.where(np.bincount(cells)[cells] == 1, cells, -1)


def _black_boxes(frame: ModelFrame) -> list[Call]:
    return [call for each in frame.formula.inputs() for call in each.user_calls()]


def _is_row_by_row(frame: ModelFrame, everywhere: Context, row: int) -> bool:
    """Make the calls that a refit would, on the training rows and on the row that is left out."""
    if not (calls := _black_boxes(frame)):
        return True
    others, own = _others(frame.n, row), np.array([row])
    training = Context(RowsOf(everywhere.columns, others), everywhere.learned)
    alone = Context(RowsOf(everywhere.columns, own), everywhere.learned)
    terms = [each.expression for each in frame.formula.inputs() if each.user_calls()]
    try:
        with np.errstate(all="ignore"):
            return all(
                _identical(call.evaluate(training), take(call.evaluate(everywhere), others))
                for call in calls
            ) and all(
                same_values(term.evaluate(alone), take(term.evaluate(everywhere), own))
                for term in terms
            )
    except FormulaCVError:
        return False


def _identical(first: Value, second: Value) -> bool:
    if type(first) is not type(second):
        return False
    # A factor's levels, and their order, decide its columns.
    if any(getattr(first, key, ()) != getattr(second, key, ()) for key in ("labels", "contrast")):
        return False
    a, b = array_of(first), array_of(second)
    return np.array_equal(a, b) or np.array_equal(a, b, equal_nan=True)
