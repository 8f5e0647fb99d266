"""The snapshot of a user's data, and the values from outside it that belong to its rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from formulacv.calendars import contradicts_row_order, panel_levels, stacked_units
from formulacv.errors import ArgumentError, DataError, listing
from formulacv.formula.columns import read_series
from formulacv.formula.hints import missing_column
from formulacv.formula.panel import Grouping, Panel, Timeline
from formulacv.formula.values import Value
from formulacv.realignment import are_drawn_singly, is_resampling_series
from formulacv.times import times_out_of_order
from formulacv.user_data import (
    PANDAS,
    Data,
    PerRow,
    as_frame,
    as_positions,
    as_series,
    check_alignment,
    check_length,
    has_labels,
    plain_vectors,
)

_NO_DATA = pd.DataFrame()  # quicker to copy than to make
NAMING_A_PANEL = (
    "For a panel, name its unit and time: with index= in plm, panel_id= in feols, or "
    "data.set_index([unit, time]) in any model."
)


def _numbered(rows: int) -> pd.Index:
    return pd.RangeIndex.from_range(range(rows))


def _few_columns(frame: pd.DataFrame) -> dict[str, pd.Series] | None:
    """The columns of a frame as small as a simulation makes, if their names are distinct text."""
    if (width := len(frame.columns)) > 4 or len(frame) > 1000:
        return None
    columns = {name: series for name, series in frame.items() if type(name) is str}
    return columns if len(columns) == width else None


class Source:
    """A snapshot of the user's data. Without a frame, the first free vector sets the rows.

    `panel_keys` names the unit and the time, if the user has said that the data is a panel.
    """

    # Whether those keys, written alone in a formula, are factors, as they are in plm.
    keys_are_factors = False
    # For new data, the data of the fit.
    _fitted: "Source | None" = None

    def __init__(
        self, data: Data | None, argument: str = "data", panel_keys: tuple[str, ...] = ()
    ) -> None:
        self.panel_keys = panel_keys
        self._groupings: dict[tuple[str, ...], Grouping] = {}
        self.has_rows, self.labelled = data is not None, has_labels(data)
        # Every column by its name, where that is quicker than to make or search a frame, either
        # of which can take as long as a small fit.
        self._at_hand: dict[str, Any] | None = {} if data is None else plain_vectors(data)
        if self._at_hand is None:
            self.frame = as_frame(data, argument)
            self.index = self.frame.index
            self._at_hand = _few_columns(self.frame) if self.labelled else None
        else:
            self.index = _numbered(len(next(iter(self._at_hand.values()), ())))

    @cached_property
    def frame(self) -> pd.DataFrame:
        """The data. Where that came as bare arrays, this is made when it is first needed."""
        return (
            pd.DataFrame(self._at_hand, self.index, copy=False)
            if self._at_hand
            else _NO_DATA.copy()
        )

    @cached_property
    def names(self) -> list[str]:
        return list(
            map(str, self.frame.columns.tolist() if self._at_hand is None else self._at_hand)
        )

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def __contains__(self, name: str) -> bool:
        if self._at_hand is not None:
            return name in self._at_hand
        return name in self.frame.columns or name in self._positions

    def series(self, name: str) -> pd.Series:
        # pandas finds a unique text header at once; the table of names is for all other cases.
        if name in self.frame.columns and isinstance(found := self.frame[name], pd.Series):
            return found
        if name not in self._positions:
            raise DataError(missing_column(name, self.frame))
        if (copies := len(self._positions[name])) > 1:
            raise DataError(
                f"the data has {copies} columns named {name!r}. Rename them, "
                "or keep the first with data.loc[:, ~data.columns.duplicated()]."
            )
        return self.frame.iloc[:, self._positions[name][0]]

    @property
    def level_names(self) -> list[str]:
        """The levels of the index that can serve as keys, named as `reset_index` would."""
        names = self.index.names
        if names == [None]:
            return []
        return [f"level_{k}" if name is None else str(name) for k, name in enumerate(names)]

    def has_key(self, name: str) -> bool:
        return name in self or name in self.level_names

    def key(self, name: str) -> pd.Series:
        """A column, or else a level of the index."""
        if name in self or name not in self.level_names:
            return self.series(name)
        return pd.Series(self.index.get_level_values(self.level_names.index(name)), self.index)

    def grouping(self, *keys: str) -> Grouping:
        if not len(self.index):
            raise DataError("no rows to fit: the data is empty.")
        if keys not in self._groupings:
            self._groupings[keys] = Grouping.of(keys, list(map(self.key, keys)))
        return self._groupings[keys]

    def follow(self, fitted: "Source") -> None:
        """Read these rows, which are to be predicted, with the keys and periods of a fit's."""
        self.panel_keys, self._fitted = fitted.panel_keys or fitted.keys_of_index, fitted

    @cached_property
    def keys_of_index(self) -> tuple[str, ...]:
        """The unit and the time, if the index has those levels."""
        return tuple(self.level_names[k] for k in panel_levels(self.index) or ())

    @cached_property
    def panel(self) -> Panel | None:
        """The panel that the user named, or that the index holds."""
        if not (keys := self.panel_keys or self.keys_of_index):
            return None
        unit = self.grouping(keys[0])
        if keys[1:]:
            return Panel(unit, self.grouping(keys[1]), self._fitted.panel if self._fitted else None)
        if time := contradicts_row_order(self.frame, self.index, unit.codes):
            raise DataError(
                f"the rows of each {unit.name} are not in the order of {time!r}. Name the time as "
                f"well, as in index=[{unit.name!r}, {time!r}]."
            )
        turns = pd.Series(unit.codes).groupby(unit.codes).cumcount() + 1
        self._groupings["(time)",] = Grouping.of(("(time)",), [turns])
        return Panel(unit, self._groupings["(time)",])

    @cached_property
    def timeline(self) -> Timeline:
        """What lags follow: time within each unit of a panel, and otherwise the rows' order."""
        if self.panel is not None:
            return self.panel.timeline()
        if not is_resampling_series():
            self.refuse_unless_one_series("a lag")
        return Timeline.of_series(len(self.index))

    def refuse_unless_one_series(self, what: str) -> None:
        """Refuse rows whose neighbours are not their neighbours in time, as `what` needs."""
        if are_drawn_singly(self.index):
            raise ArgumentError(
                f"these rows were resampled one by one, so {what} would join unrelated periods. "
                "Use boot_fit(fit, block=...) or tsboot."
            )
        if times := times_out_of_order(self.frame, self.index, slice(None)):
            raise DataError(
                f"the rows are not in the order of {listing(times)}, so {what} would join "
                f"unrelated periods. Sort them with sort_values or sort_index. {NAMING_A_PANEL}"
            )
        if keys := stacked_units(self.frame, self.index):
            raise DataError(
                f"there is a row for each {' and '.join(keys)}, so {what} would join different "
                f"units. {NAMING_A_PANEL} If the rows are one series, drop {keys[0]!r}."
            )

    def column(self, name: str) -> Value:
        found = self._at_hand.get(name) if self._at_hand else None
        if isinstance(found, np.ndarray):
            return found.astype(float, copy=False)
        return read_series(self.series(name) if found is None else found, name)

    def plain_columns(self, names: list[str]) -> dict[str, np.ndarray]:
        """Those of many columns that hold plain numbers, read at once since that is quicker."""
        kinds = [
            isinstance(dtype, np.dtype) and dtype.kind in "fiu"
            for dtype in self.frame.dtypes.to_numpy()
        ]
        places = dict(zip(self.names, range(len(kinds))))
        if len(places) < len(kinds):  # a repeated name is left to `series`, which refuses it
            places = {name: found[0] for name, found in self._positions.items() if len(found) == 1}
        plain = [
            place for name in names if (place := places.get(name)) is not None and kinds[place]
        ]
        block = self.frame.take(plain, axis=1).to_numpy(float).T
        return {self.names[position]: column for position, column in zip(plain, block)}

    def check_rows(self, value: Any, name: str) -> None:
        """Check that a vector from outside the frame has one value for each row."""
        if not self.has_rows:
            self.index, self.has_rows = _numbered(len(value)), True
        if not self.labelled and isinstance(value, PANDAS):
            # Rows that came without labels take those of the first vector that has some.
            check_length(value, len(self.index), name)
            self.index = self.frame.index = value.index
            self.labelled = True
        check_alignment(value, self.index, name)

    def per_row(self, value: PerRow, name: str) -> pd.Series:
        """An argument such as `strata`: a column's name, or a vector."""
        if isinstance(value, str):
            return self.key(value if value in self else value.lstrip("~ "))  # R's cluster = ~g
        series = as_series(value, name)
        if self.labelled:
            check_alignment(value, self.index, name)  # type: ignore[arg-type]
        check_length(series, len(self.index), name)
        return series

    def positions(self, value: PerRow, name: str) -> np.ndarray:
        """An argument such as `subset`: positions or a mask."""
        return as_positions(value, self.index, name, self.labelled)

    @cached_property
    def fingerprints(self) -> np.ndarray:
        """A hash of each row's label and values."""
        table = self.frame if self.names else pd.DataFrame(index=self.index)
        try:
            return pd.util.hash_pandas_object(table).to_numpy()
        except TypeError:  # a cell holds a list, say
            return pd.util.hash_pandas_object(table.astype(str)).to_numpy()

    def locate(self, other: "Source", guess: np.ndarray | None = None) -> np.ndarray | None:
        """Where each row of `other` stands here; `None` unless they all surely are rows of ours.

        Rows found by their labels may have a few edited columns. Rows that were relabelled must
        be unchanged, and stand in the same order or at the positions `guess`.
        """
        everything, by_label = np.arange(len(self.index)), None
        if other.index.equals(self.index):
            by_label = everything
        elif self.index.is_unique and self.index.nlevels == other.index.nlevels:
            by_label = self.index.get_indexer(other.index)
        for positions in (by_label, everything, guess):
            usable = positions is not None and len(positions) == len(other.index)
            if usable and self._holds(other, positions, may_differ=positions is by_label):  # type: ignore[arg-type]
                return positions
        return None

    def _holds(self, other: "Source", positions: np.ndarray, may_differ: bool) -> bool:
        shared = [n for n, at in self._positions.items() if len(at) == 1 == len(other._at(n))]
        if not shared or positions.min(initial=0) < 0:
            return False
        edited = 0
        for name in shared:
            ours, theirs = self.series(name).take(positions), other.series(name)
            if not ours.array.equals(theirs.array):
                ours, theirs = (each.astype(str).to_numpy(str) for each in (ours, theirs))
                if not np.array_equal(ours, theirs):
                    if not may_differ or np.array_equal(np.sort(ours), np.sort(theirs)):
                        return False  # the same values in another order were sorted, not edited
                    edited += 1
        return 2 * edited < len(shared)

    def _at(self, name: str) -> list[int]:
        return self._positions.get(name, [])


@dataclass(frozen=True)
class RowVector:
    """Values given for the rows of one data set. They follow those rows, and never serve others."""

    values: Any
    source: Source
    name: str

    def on(self, source: Source) -> "RowVector":
        """The values for the rows of `source`."""
        if source is self.source:
            return self
        if (positions := self.source.locate(source)) is None:
            raise ArgumentError(
                f"the model was fitted with {self.name} for other rows than this data has, or "
                f"for rows that can no longer be recognised. {self._remedy()}"
            )
        return self.moved(source, positions)

    def _remedy(self) -> str:
        return "Make it a column of the data, and fit the model with that column's name."

    def moved(self, source: Source, positions: np.ndarray) -> "RowVector":
        """Like `on`, given where the rows of `source` stood."""
        values = self.values if isinstance(self.values, PANDAS) else np.asarray(self.values)
        taken = values.take(positions, axis=0)
        relabelled = taken.set_axis(source.index) if isinstance(taken, PANDAS) else taken
        return RowVector(relabelled, source, self.name)


class Subset(RowVector):
    """The positions that a fit was given as `subset`."""

    def _remedy(self) -> str:
        return "Take the subset of the data first, or give it as text, as in subset='x > 2'."

    def moved(self, source: Source, positions: np.ndarray) -> "Subset":
        if np.array_equal(positions, self.values):  # the data is the subset itself
            return Subset(np.arange(len(positions)), source, self.name)
        rows = pd.Index(positions).get_indexer_for(self.values)
        rows = rows[rows >= 0]
        was_a_mask = (np.diff(self.values) > 0).all()
        return Subset(np.sort(rows) if was_a_mask else rows, source, self.name)
