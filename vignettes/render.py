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

import jupytext
import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

FOLDER = Path(__file__).parent
NAMES = sorted(path.stem for path in FOLDER.glob("*.py") if path.stem != "render")
_DPI, _COLOURS = 90, 64
_CAPTION = re.compile(r"plt\.show\(\)  # (.+)")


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

    def execute(self, code: str, where: str) -> None:
        """Run a cell, and add it with what it prints and shows, in their order."""
        self.blocks.append(Block("code", f"```python\n{code}\n```"))
        printed, captions = io.StringIO(), _CAPTION.findall(code)

        def add_printed() -> None:
            if text := re.sub(r"(?m) +$", "", printed.getvalue()).strip("\n"):
                self.blocks.append(Block("output", f"```text\n{text}\n```"))
            printed.seek(0)
            printed.truncate()

        def add_figure() -> None:
            if not captions or len(plt.get_fignums()) != 1:
                raise ValueError(f"{where}: follow each figure with `plt.show()  # its caption`.")
            add_printed()
            path = f"figures/{self.name}-{len(self.figures) + 1}.png"
            self.figures[path] = _png(plt.gcf())
            self.blocks.append(Block("figure", f"![{captions.pop(0)}]({path})"))
            plt.close()

        with contextlib.redirect_stdout(printed), mock.patch.object(plt, "show", add_figure):
            exec(compile(code, f"<{where}>", "exec"), self.variables)
        add_printed()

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
    # Left alone, pandas fits its tables to the terminal of whoever renders the page.
    with pd.option_context("display.max_columns", None, "display.width", 100):
        for number, cell in enumerate(jupytext.read(source, fmt="py:percent").cells, 1):
            if cell.cell_type == "markdown":
                page.blocks.append(Block("prose", cell.source))
            else:
                page.execute(cell.source, f"{source.name}, cell {number}")
    return page


def _png(figure: Figure) -> bytes:
    """The figure in few colours, which makes the file a third of the size."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="tiff", dpi=_DPI)
    image = Image.open(full).convert("RGB").quantize(_COLOURS, Image.Quantize.MAXCOVERAGE)
    image.save(small, "png")
    return small.getvalue()


if __name__ == "__main__":
    plt.switch_backend("Agg")
    wanted = [Path(argument).stem for argument in sys.argv[1:]] or NAMES
    if unknown := sorted(set(wanted) - set(NAMES)):
        sys.exit(f"No vignette named {', '.join(unknown)}. Choose from {', '.join(NAMES)}.")
    for each in wanted:
        run(each).write()
        print(f"Wrote {each}.md")
