"""The snapshot of a user's data, and the values from outside it that belong to its rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from formulacv.errors import ArgumentError, DataError, listing
from formulacv.formula.columns import read_series
from formulacv.formula.hints import missing_column
from formulacv.formula.panel import Grouping, Panel, Timeline
from formulacv.formula.values import Value
from formulacv.realignment import are_drawn_singly, is_resampling_series
from formulacv.times import panel_levels, stacked_units, times_out_of_order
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
)

_NO_DATA = pd.DataFrame()  # quicker to copy than to make
NAMING_A_PANEL = (
    "For a panel, name its unit and time: with index= in plm, panel_id= in feols, or "
    "data.set_index([unit, time]) in any model."
)


class Source:
    """A snapshot of the user's data. Without a frame, the first free vector sets the rows.

    `panel_keys` names the unit and the time, if the user has said that the data is a panel.
    """

    def __init__(
        self, data: Data | None, argument: str = "data", panel_keys: tuple[str, ...] = ()
    ) -> None:
        self.panel_keys = panel_keys
        self._groupings: dict[tuple[str, ...], Grouping] = {}
        self.has_rows, self.labelled = data is not None, has_labels(data)
        self.frame = as_frame(data if self.has_rows else _NO_DATA, argument)
        self.index, self._headers = self.frame.index, self.frame.columns

    @cached_property
    def names(self) -> list[str]:
        return list(map(str, self._headers.tolist()))

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name, []).append(position)
        return positions

    def __contains__(self, name: str) -> bool:
        return name in self._headers or name in self._positions

    def series(self, name: str) -> pd.Series:
        # pandas finds a unique text header at once; the table of names is for all other cases.
        if name in self._headers and isinstance(found := self.frame[name], pd.Series):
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
        if keys not in self._groupings:
            self._groupings[keys] = Grouping.of(keys, list(map(self.key, keys)))
        return self._groupings[keys]

    @property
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
            return Panel(unit, self.grouping(keys[1]))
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
                f"units. {NAMING_A_PANEL}"
            )

    def column(self, name: str) -> Value:
        return read_series(self.series(name), name)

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
            self.index, self.has_rows = pd.RangeIndex(len(value)), True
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
