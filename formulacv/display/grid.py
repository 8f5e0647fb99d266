"""One grid of cells, written as text, HTML, Markdown or LaTeX. A name is never read as markup."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple


class Cell(NamedTuple):
    text: str = ""
    stars: str = ""
    is_number: bool = False

    def __str__(self) -> str:
        return self.text + self.stars


@dataclass(frozen=True)
class Grid:
    """`parts` are runs of rows with a rule between them. The first holds the headings."""

    title: str
    parts: Sequence[Sequence[Sequence[Cell]]]
    notes: Sequence[str]

    def _rows(self, write: Callable[[Cell], str]) -> list[list[list[str]]]:
        return [[list(map(write, row)) for row in part] for part in self.parts]

    def text(self) -> str:
        names, *columns = zip(*(row for part in self.parts for row in part))
        width = max(len(name.text) for name in names)
        padded = [name.text.ljust(width) for name in names], *map(_on_decimal_point, columns)
        rows = ["   ".join(row) for row in zip(*padded)]
        rule, lines = "-" * len(rows[0]), [self.title] if self.title else []
        for part in self.parts:
            lines += [row.rstrip() for row in rows[: len(part)]] + [rule]
            del rows[: len(part)]
        return "\n".join([*lines, *self.notes])

    def html(self) -> str:
        lines = ['<table class="tex2jax_ignore mathjax_ignore" style="border-collapse: collapse">']
        lines += [f"<caption>{_in_html(self.title)}</caption>"] if self.title else []
        for position, part in enumerate(self._rows(lambda cell: _in_html(str(cell)))):
            group, tag = ("tbody", "td") if position else ("thead", "th")
            lines.append(f'<{group} style="border-bottom: 1px solid">')
            for name, *cells in part:
                row = "".join(f'<{tag} style="text-align: center">{c}</{tag}>' for c in cells)
                lines.append(f'<tr><th style="text-align: left">{name}</th>{row}</tr>')
            lines.append(f"</{group}>")
        if self.notes:
            notes, span = "<br>".join(map(_in_html, self.notes)), len(self.parts[0][0])
            cell = f'<td colspan="{span}" style="text-align: left">{notes}</td>'
            lines.append(f"<tfoot><tr>{cell}</tr></tfoot>")
        return "\n".join([*lines, "</table>"])

    def markdown(self) -> str:
        parts = self._rows(lambda c: (c.text if c.is_number else _in_md(c.text)) + _in_md(c.stars))
        rows = [row for part in parts for row in part]
        widths = [max(3, *map(len, column)) for column in zip(*rows)]
        rows.insert(1, [":".ljust(widths[0], "-"), *(f":{'-' * (w - 2)}:" for w in widths[1:])])
        table = "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
        title = [f"**{_in_md(self.title)}**"] if self.title else []
        return "\n\n".join([*title, table, *map(_in_md, self.notes)]) + "\n"

    def latex(self) -> str:
        span, lines = len(self.parts[0][0]), [r"\begin{table}[htbp]", r"\centering"]
        lines += [rf"\caption{{{_in_latex(self.title)}}}", r"\smallskip"] if self.title else []
        lines += [rf"\begin{{tabular}}{{l{'c' * (span - 1)}}}", r"\hline"]
        for part in self._rows(_latex_cell):
            # The line break before a row would take a leading [ or * for its own option.
            lines += [re.sub(r"^[\[*]", r"{\g<0>}", " & ".join(row)) + r" \\" for row in part]
            lines.append(r"\hline")
        for note in map(_in_latex, self.notes):
            lines.append(rf"\multicolumn{{{span}}}{{l}}{{\footnotesize {note}}} \\")
        return "\n".join([*lines, r"\end{tabular}", r"\end{table}"]) + "\n"


def _on_decimal_point(cells: Sequence[Cell]) -> list[str]:
    """A column of equally wide texts, with its numbers in line and all else centred."""
    lined_up = {
        k: re.split(r"(?<=\d)(?=\D|$)", str(cell), maxsplit=1)
        for k, cell in enumerate(cells)
        if cell.is_number and re.fullmatch(r"[^,]*\d[^,]*", cell.text)
    }
    left, right = (max((len(p[side]) for p in lined_up.values()), default=0) for side in (0, 1))
    texts = list(map(str, cells))
    for k, (whole, rest) in lined_up.items():
        texts[k] = whole.rjust(left) + rest.ljust(right)
    width = max(map(len, texts))
    return [f"{text:^{width}}" for text in texts]


def _in_html(text: str) -> str:
    # Notebooks read text between two dollar signs as mathematics, unless a tag splits it.
    return html.escape(text).replace("$", "<span>$</span>")


def _in_md(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|$&^~@]|^[-+#]", r"\\\g<0>", text)


_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho "
    "varsigma sigma tau upsilon phi chi psi omega"
)
_EUROPEAN = "dh DH th TH dj DJ ng NG guillemotleft guillemotright quotedblbase"
_LETTERS = dict(zip("αβγδεζηθικλμνξοπρςστυφχψω", _GREEK.split()))
_MATHEMATICS = {
    **_LETTERS,
    **{capital: _LETTERS[capital.lower()].title() for capital in "ΓΔΘΛΞΠΣΥΦΨΩ"},
    **{"≤": "leq", "≥": "geq", "≠": "neq", "≈": "approx", "∞": "infty"},
}
_LATEX = {
    **{sign: f"\\{sign}" for sign in "#$%&_{}"},
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"},
    **{"`": r"\textasciigrave{}", "'": r"\textquotesingle{}"},
    **{sign: f"$\\{name}$" for sign, name in _MATHEMATICS.items()},
    **{"ο": "$o$", "−": "$-$"},
    **{low: rf"\textsubscript{{{digit}}}" for digit, low in enumerate("₀₁₂₃₄₅₆₇₈₉")},
    **{high: rf"\textsuperscript{{{digit}}}" for digit, high in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")},
    # LaTeX's default font lacks these, so they are borrowed from its European one.
    **{a: rf"\UseTextSymbol{{T1}}{{\{b}}}" for a, b in zip("ðÐþÞđĐŋŊ«»„", _EUROPEAN.split())},
    **{a: rf"\UseTextAccent{{T1}}{{\k}}{{{b}}}" for a, b in zip("ąĄęĘįĮųŲ", "aAeEiIuU")},
}


def _in_latex(text: str) -> str:
    escaped = "".join(_LATEX.get(sign, sign) for sign in unicodedata.normalize("NFC", text))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash


def _latex_cell(cell: Cell) -> str:
    text = _in_latex(cell.text.replace("-", "−") if cell.is_number else cell.text)
    return text + (rf"\textsuperscript{{{_in_latex(cell.stars)}}}" if cell.stars else "")
