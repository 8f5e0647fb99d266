"""Run the vignettes, and write each as Markdown with its outputs and figures.

python vignettes/render.py                  # all of them
python vignettes/render.py bootstrap        # only those named
"""

import contextlib
import io
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import display
import jupytext
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem not in ("display", "render"))
_DPI, _COLOURS = 90, 64


@dataclass
class Block:
    """A piece of a page, in Markdown. Its kind is prose, code, output or figure."""

    kind: str
    text: str


@dataclass
class Page:
    """A vignette that has been run."""

    name: str
    blocks: list[Block] = field(default_factory=list)
    figures: dict[str, bytes] = field(default_factory=dict)
    variables: dict[str, Any] = field(default_factory=dict)

    def add(self, thing: Any, caption: str) -> None:
        """Take what the vignette passes to `show`."""
        if isinstance(thing, Figure):
            path = f"figures/{self.name}-{len(self.figures) + 1}.png"
            self.figures[path] = _png(thing)
            self.blocks.append(Block("figure", f"![{caption}]({path})"))
            plt.close(thing)
            return
        text = _table(thing) if isinstance(thing, pd.DataFrame) else f"```text\n{thing}\n```"
        self.blocks.append(Block("output", f"*{caption}*\n\n{text}" if caption else text))

    def markdown(self) -> str:
        source = f"{self.name}.py"
        header = f"<!-- Written by render.py. Edit {source}, not this file. -->"
        footer = f"---\n\n[All vignettes](README.md) · [This one as a script or notebook]({source})"
        return "\n\n".join([header, *(block.text for block in self.blocks), footer]) + "\n"

    def write(self) -> None:
        (FOLDER / "figures").mkdir(exist_ok=True)
        for old in FOLDER.glob(f"figures/{self.name}-*.png"):
            old.unlink()
        for path, image in self.figures.items():
            (FOLDER / path).write_bytes(image)
        (FOLDER / f"{self.name}.md").write_text(self.markdown(), encoding="utf-8", newline="\n")


def run(name: str) -> Page:
    """Run a vignette cell by cell."""
    page, source = Page(name), FOLDER / f"{name}.py"
    with mock.patch.object(display, "outlet", page.add):
        for number, cell in enumerate(jupytext.read(source, fmt="py:percent").cells, 1):
            if cell.cell_type == "markdown":
                page.blocks.append(Block("prose", cell.source))
                continue
            page.blocks.append(Block("code", f"```python\n{cell.source}\n```"))
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                exec(
                    compile(cell.source, f"<{source.name}, cell {number}>", "exec"), page.variables
                )
            if printed.getvalue():
                page.add(printed.getvalue().rstrip(), "")
    return page


def _table(cells: pd.DataFrame) -> str:
    rows = [[cells.index.name or "", *cells.columns], *cells.itertuples()]
    lines = [" | ".join(re.sub(r"([|*$])", r"\\\1", str(cell)) for cell in row) for row in rows]
    lines.insert(1, " | ".join([":--"] + ["--:"] * cells.shape[1]))
    return "\n".join(f"| {line} |" for line in lines)


def _png(figure: Figure) -> bytes:
    """The figure in few colours, which makes the file a third of the size."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="tiff", dpi=_DPI)
    image = Image.open(full).convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
    image.save(small, "png")
    return small.getvalue()


if __name__ == "__main__":
    wanted = [Path(argument).stem for argument in sys.argv[1:]] or NAMES
    if unknown := sorted(set(wanted) - set(NAMES)):
        sys.exit(f"No vignette named {', '.join(unknown)}. Choose from {', '.join(NAMES)}.")
    for each in wanted:
        run(each).write()
        print(f"Wrote {each}.md")
