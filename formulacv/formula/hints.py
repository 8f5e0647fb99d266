"""Recognises the ways in which data goes wrong on its way in, and words the remedy."""

import re
import unicodedata
from collections.abc import Sequence
from numbers import Real

import numpy as np
import pandas as pd

from formulacv.errors import DataError, did_you_mean, listing
from formulacv.formula.limits import MOST_COLUMNS
from formulacv.formula.syntax import spelled
from formulacv.formula.values import Factor, Value

_PLAIN_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_DRESSED_NUMBER = re.compile(
    r"""\s*['(]?[-+−]?[$€£¥]?\s*[-+−]?[.,]?\d[\d.,'’ \xa0\u202f]*([eE][-+]?\d+)?[-%$€£]?\)?\s*"""
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""\s*(\d{{4}}[-/.]\d\d?[-/.]\d\d? | \d\d?[-/.]\d\d?[-/.]\d{{2,4}}
    | (\d\d?[- ]?{_MONTH}[- ]? | {_MONTH}[ ]\d\d?,[ ])\d{{2,4}}) ([T ]\d.*)?\s*""",
    re.VERBOSE | re.IGNORECASE,
)
# Quarters and months: 1957:01, 1957Q1, 1957 Q1, 1957m1, 1957-01, Q1 1957, Jan-57, Jan 1957.
_PERIOD = re.compile(
    rf"""\s*(\d{{4}}[-:/ ]?([qm]\d\d?|{_MONTH}) | \d{{4}}[-:/](\d\d?|I+|IV)
    | (q\d|\d\d?|{_MONTH})[-:/ ]\d{{4}} | {_MONTH}[-/ ]\d\d)\s*""",
    re.VERBOSE | re.IGNORECASE,
)
# The second edition's names for columns of Credit.
_SECOND_EDITION = {"Own": "Gender", "Region": "Ethnicity"}
_MOST_LEVELS_READ = 5000
_ROW_NUMBERS = {"unnamed: 0", "", "...1", "rownames", "level_0", "index", "id", "obs", "row"}
_PLACEHOLDERS = {"", ".", "..", "?", "-", "--", "na", "n/a", "#n/a", "nan", "null", "missing"}


def _folded(text: object) -> str:
    plain = unicodedata.normalize("NFKC", str(text)).replace("\ufeff", "").replace("\u200b", "")
    return " ".join(plain.split()).casefold()


def missing_column(name: str, frame: pd.DataFrame) -> str:
    """Why `name` is not a column of `frame`."""
    opening = f"no column named {name[:80]!r}."
    if frame.columns.nlevels > 1:
        return (
            f"{opening} The data has {frame.columns.nlevels} rows of headers; make them one, as "
            "with data.columns = data.columns.map('_'.join)."
        )
    headers = list(map(str, frame.columns))
    for header in headers:
        if _folded(header) == _folded(name):
            if header.casefold() == name.casefold():
                return f"{opening} Did you mean {header!r}? Upper and lower case differ."
            return (
                f"{opening} The header {header!r} has stray spaces. Remove them with "
                "data.columns = data.columns.str.strip()."
            )
        separators = {";": "semicolons", "\t": "tabs", ",": "commas"}
        if len(headers) == 1:
            separators[" "] = "spaces"
        for separator, called in separators.items():
            if separator in header and _folded(name) in _fields(header, separator):
                # Runs of spaces or tabs line columns up, and then count as one separator.
                runs = separator == " " or separator == "\t" and re.search(r"\s\s", header)
                sep = r"r'\s+'" if runs else repr(separator)
                return (
                    f"{opening} It is part of the header {header[:60]!r}: the file's fields are "
                    f"separated by {called}. Read it with sep={sep}."
                )
    if _SECOND_EDITION.get(name) in headers and "Rating" in headers:
        return (
            f"{opening} This is the Credit data of the book's first edition, where that column is "
            f"{_SECOND_EDITION[name]!r}, with other labels."
        )
    if name in frame.index.names:
        return f"{opening} It is the data's index; make it a column with data.reset_index()."
    for row, (key, cells) in enumerate(frame.head(10).iloc[:, :200].iterrows()):
        fields = [*cells, *(key if isinstance(key, tuple) else [key])]
        if any(_folded(name) in _fields(str(field), ";") for field in fields):
            return (
                f"{opening} It stands in row {row} of the data, so a title row was read as the "
                "header. Read the file again, with skiprows= set to the lines above the header."
            )
    if not headers:
        return f"{opening} Pass the data frame as data=."
    return opening + (did_you_mean(name, headers) or f" The columns are {listing(headers, 12)}.")


def _fields(text: str, separator: str) -> list[str]:
    return [_folded(field).strip("\"'") for field in text.split(separator)]


def numbers_held_as_text(name: str, column: Factor) -> str | None:
    """The complaint, if a text column is really one of numbers or dates."""
    sample = slice(None, None, 1 + len(column.labels) // _MOST_LEVELS_READ)
    rows = {
        text: count
        for text, count in zip(column.labels[sample], column.counts()[sample].tolist())
        if count and _folded(text) not in _PLACEHOLDERS
    }
    half = sum(rows.values()) / 2
    as_factor = f"If they are labels, write factor({spelled(name)})."
    dates = [text for text in rows if _DATE.fullmatch(text)]
    if sum(rows[text] for text in dates) > half:
        return (
            f"column {name!r} holds dates as text, such as {dates[0]!r}. Convert them with "
            f"pd.to_datetime(data[{name!r}]). {as_factor}"
        )
    periods = [text for text in rows if _PERIOD.fullmatch(text)]
    # In a panel they repeat, and may well be meant for an effect of each period.
    if len(periods) > max(half, 4):
        return (
            f"column {name!r} holds dates as text, such as {periods[0]!r}, and would get a "
            f"coefficient for each row. For a trend, number them, as with np.arange(len(data)), "
            f"or convert them with pd.to_datetime. {as_factor}"
        )
    numeric = [t for t in rows if _PLAIN_NUMBER.fullmatch(t) or _DRESSED_NUMBER.fullmatch(t)]
    if sum(rows[text] for text in numeric) <= half:
        return None
    odd = [text for text in column.labels if not _PLAIN_NUMBER.fullmatch(text)]
    dressed = [text for text in odd if _DRESSED_NUMBER.fullmatch(text)]
    if not odd:
        cause, remedy = f"such as {numeric[0]!r}", f"Convert it with pd.to_numeric(data[{name!r}])."
    elif not dressed:
        cause = f"because of {odd[0]!r}"
        remedy = (
            f"If that marks a missing value, read the file with na_values={odd[:3]!r} or use "
            f"pd.to_numeric(data[{name!r}], errors='coerce')."
        )
    else:
        cause = f"because of values such as {dressed[0]!r}"
        remedy = (
            "Read the file with decimal=',' or thousands=',', whichever the comma means."
            if re.fullmatch(r"[-\d.,\s]*,\d+(\.\d+)?\s*", dressed[0])
            else f"Remove the symbols with data[{name!r}].str.replace, then use pd.to_numeric."
        )
    return f"column {name!r} holds numbers as text, {cause}. {remedy} {as_factor}"


def refuse_numbers_held_as_text(name: str, column: object) -> None:
    if isinstance(column, Factor) and column.text and (doubt := numbers_held_as_text(name, column)):
        raise DataError(doubt)
    if isinstance(column, Factor) and not column.text:
        words = [level for level in column.levels if isinstance(level, str)]
        if words and any(isinstance(level, Real) for level in column.levels):
            raise DataError(
                f"column {name!r} holds numbers, but some have a label, such as {words[0]!r}. For "
                "the numbers, read a Stata file with convert_categoricals=False; for a "
                f"coefficient for each value, write factor({spelled(name)})."
            )


def doubtful_levels(name: str, column: Factor, to_keep: str = "") -> str | None:
    """The complaint, if some levels look like slips of the keyboard."""
    if len(column.labels) > MOST_COLUMNS:  # it is about to be refused as too wide
        return None
    seen: dict[str, str] = {}
    to_keep = to_keep or f"write factor({spelled(name)})"
    for text, count in zip(column.labels, column.counts().tolist()):
        key = _folded(text)
        if count and not key and column.text:
            return (
                f"column {name!r} has the blank value {text!r}. If it means missing, use "
                f"data.replace({text!r}, None); if it is a level, {to_keep}."
            )
        if count and (twin := seen.setdefault(key.rstrip(".") or key, text)) != text:
            slip, steps = "case or spaces", ".str.strip().str.lower()"
            if _folded(twin) != key:
                slip, steps = "a final full stop", ".str.rstrip('.')"
            elif not (twin + text).isascii():
                slip, steps = f"encoding, {slip}", f".str.normalize('NFKC'){steps}"
            return (
                f"column {name!r} has the levels {twin!r} and {text!r}, which differ only in "
                f"{slip}. Merge them with data[{name!r}]{steps}; "
                f"if they really differ, {to_keep}."
            )
    return None


def refuse_near_misses(name: str, column: Factor, wanted: Sequence[str]) -> None:
    """Refuse a comparison that would pass over a level for its case or spaces alone."""
    meant = {_folded(text): text for text in wanted}
    for text, count in zip(column.labels, column.counts().tolist()):
        if count and _folded(text) in meant and text not in wanted:
            raise DataError(
                f"column {name!r} has the level {text!r}, which differs from "
                f"{meant[_folded(text)]!r} only in case or spaces. Make them agree; if they "
                f"really differ, compare factor({spelled(name)}) instead."
            )


def near_miss(level: str, known: Sequence[str]) -> str | None:
    """Advice, if `level` differs from a known one only in case or spaces."""
    twin = next((text for text in known if _folded(text) == _folded(level)), None)
    return twin and f"That data has {twin!r}, which differs in case or spaces. Make them agree."


def refuse_unknown_levels(name: str, column: Factor, wanted: Sequence[str]) -> None:
    """Refuse a comparison that no row could meet."""
    if wanted and not set(wanted) & set(column.labels):
        raise DataError(
            f"{name} is compared with {listing(wanted)}, but its levels are "
            f"{listing(column.labels, 8)}. Compare it with one of those."
        )


def row_label_kind(name: str, column: Value) -> str | None:
    """Whether a column is just the row "number" or "name" that a file was saved with."""
    if isinstance(column, Factor):
        return "name" if len(column.labels) == len(column.values) >= 5 else None
    if not isinstance(column, np.ndarray) or len(column) < 5:
        return None
    if (name.lower() if name.isascii() and name.isalnum() else _folded(name)) in _ROW_NUMBERS:
        # Sorting or dropping rows leaves them distinct and whole.
        known = column[~np.isnan(column)]
        found = (known == np.round(known)).all() and len(np.unique(known)) == len(known)
    else:
        counts_up = column.item(0) in (0, 1) and column[1] == column[0] + 1
        found = counts_up and (np.diff(column[~np.isnan(column)]) == 1).all()
    return "number" if found else None
