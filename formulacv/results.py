"""What all results share: one report, shown as text or as HTML."""

import html
import inspect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

MOST_ROWS_SHOWN = 120


def format_number(value: Any, digits: int = 6) -> str:
    """A number to `digits` significant figures; anything else as text."""
    if not isinstance(value, (float, np.floating)):
        return str(value)
    if 10.0**digits <= abs(float(value)) < 1e12:
        return f"{value:.0f}"
    return "NaN" if math.isnan(value) else f"{value:.{digits}g}"


def format_column(values: pd.Series, digits: int = 6, missing: str = "NaN") -> list[str]:
    """Numbers with their decimal points in line, the smallest to `digits` - 2 figures or more."""
    if values.dtype.kind != "f":
        return [missing if pd.isna(v) else format_number(v, digits) for v in values]
    sizes = np.abs(values[np.isfinite(values) & (values != 0)].to_numpy())
    largest, smallest = np.floor(np.log10([sizes.max(), sizes.min()])) if len(sizes) else (0, 0)
    decimals = int(max(digits - 1 - largest, digits - 3 - smallest, 0))
    if (sizes == np.round(sizes)).all():
        decimals = 0
    style = f"z.{decimals}f" if max(largest, 0) + decimals < digits + 6 else f".{digits - 3}e"
    return [missing if math.isnan(v) else format(v, style) for v in values]


def interval_names(level: float) -> list[str]:
    """R's labels for an interval's limits, such as "2.5 %"; the lower has three figures."""
    lower = float(f"{50 * (1 - level):.3g}")
    return [f"{lower:g} %", f"{100 - lower:.12g} %"]


def labels(names: Sequence[str]) -> pd.Index:
    """An index of names. pandas takes longer to make one than we take to fit a small model."""
    return _index_of(tuple(names)).view()


@lru_cache(maxsize=32)
def _index_of(names: tuple[str, ...]) -> pd.Index:
    return pd.Index(list(names))


@dataclass(frozen=True)
class Table:
    """A table in a report. `formats` maps a column's name to its own formatter."""

    frame: pd.DataFrame
    digits: int = 6
    missing: str = "NaN"
    header: bool = True
    index: bool = True
    formats: Mapping[Any, Callable[[Any], str]] = field(default_factory=dict)

    @classmethod
    def of_figures(cls, figures: Mapping[str, Any], digits: int = 6) -> "Table":
        """Labelled figures, one a line."""
        cells = [format_number(value, digits) for value in figures.values()]
        return cls(pd.DataFrame({"": cells}, index=list(figures)), header=False)

    def cells(self) -> pd.DataFrame:
        columns = {
            position: list(map(self.formats[name], values))
            if name in self.formats
            else format_column(values, self.digits, self.missing)
            for position, (name, values) in enumerate(self.frame.items())
        }
        return pd.DataFrame(columns, index=self.frame.index).set_axis(self.frame.columns, axis=1)

    def _layout(self) -> dict[str, Any]:
        return {"header": self.header, "index": self.index, "max_rows": MOST_ROWS_SHOWN}

    def text(self) -> str:
        lines = self.cells().to_string(line_width=100, **self._layout()).splitlines()
        return "\n".join(line.rstrip() for line in lines)

    def html(self) -> str:
        # pandas would cut long cells short.
        with pd.option_context("display.max_colwidth", None):
            # A browser drops a trailing space, which is there to keep digits in line.
            cells = self.cells().replace(" $", "\u2007", regex=True)
            return cells.to_html(border=0, **self._layout())


Report = list[str | Table]


class _HandsOutCopies:
    """A pandas field, which a caller could otherwise change in place."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, result: Any, owner: Any = None) -> Any:
        if result is None:
            raise AttributeError(self._name)  # which tells dataclass that there is no default
        return vars(result)[self._name].copy()

    def __set__(self, result: Any, value: Any) -> None:
        vars(result)[self._name] = value


class Result(ABC):
    """Base of every result: a frozen dataclass (``repr=False, eq=False``) with a report."""

    def __init_subclass__(cls) -> None:
        for name, kind in inspect.get_annotations(cls).items():
            # A module may leave its annotations as text, to keep help() readable.
            is_table = kind in (pd.Series, pd.DataFrame, "pd.Series", "pd.DataFrame")
            if is_table and not name.startswith("_"):
                setattr(cls, name, _HandsOutCopies(name))

    @abstractmethod
    def _report(self) -> Report:
        """The lines and tables of the printout; the first line is its title."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a tidy table."""

    def __repr__(self) -> str:
        return "\n".join(p if isinstance(p, str) else p.text() for p in self._report())

    def _repr_html_(self) -> str:
        parts = []
        for position, part in enumerate(self._report()):
            if isinstance(part, Table):
                parts.append(part.html())
            elif part:
                weight = "bold" if position == 0 else "normal"
                style = f"white-space: pre-wrap; font-weight: {weight}"
                parts.append(f'<div style="{style}">{html.escape(part)}</div>')
        # Notebooks read text between two dollar signs as mathematics, unless a tag splits it.
        body = "\n".join(parts).replace("$", "<span>$</span>")
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'
