"""`show`, which lets one vignette serve as a script, a notebook and a page.

In a notebook of your own you need none of this: leave a result on the last line of a cell.
"""

import io
import sys
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

IN_NOTEBOOK = "ipykernel" in sys.modules
WANTS_WINDOWS = "--plots" in sys.argv

if not IN_NOTEBOOK and not WANTS_WINDOWS:
    plt.switch_backend("Agg")


def show(thing: Any, caption: str = "", decimals: int = 2) -> None:
    """Show a result or a plot; or a frame, Series or dict, to so many decimals."""
    if isinstance(thing, np.ndarray):  # the panels of one figure
        thing = thing.flat[0]
    if isinstance(thing, Axes):
        thing = thing.figure
    if isinstance(thing, dict):
        thing = pd.Series(thing, dtype=object)
    if isinstance(thing, pd.Series):
        thing = thing.to_frame("")
    if isinstance(thing, pd.DataFrame):
        thing = thing.astype(object).map(_cell, decimals=decimals)
    outlet(thing, caption)


def _cell(value: Any, decimals: int) -> str:
    if pd.isna(value):
        return ""
    return f"{value:z.{decimals}f}" if isinstance(value, float) else str(value)


def _has_header(table: pd.DataFrame) -> bool:
    return list(table.columns) != [""]


def _to_terminal(thing: Any, caption: str) -> None:
    if isinstance(thing, Figure):
        print(f"[Figure: {caption}{'' if WANTS_WINDOWS else '. Run with --plots to see it.'}]\n")
        if WANTS_WINDOWS:
            plt.show()
        plt.close(thing)
        return
    if isinstance(thing, pd.DataFrame):
        thing = thing.to_string(header=_has_header(thing))
    print(f"{caption}\n{thing}\n".lstrip("\n"))


def _to_notebook(thing: Any, caption: str) -> None:
    from IPython.display import HTML, Image, Markdown, display

    if caption:
        display(Markdown(f"*{caption}*"))
    if isinstance(thing, Figure):
        picture = io.BytesIO()
        thing.savefig(picture, format="png")
        plt.close(thing)
        display(Image(picture.getvalue(), alt=caption))
    elif isinstance(thing, pd.DataFrame):
        display(HTML(thing.to_html(border=0, header=_has_header(thing))))
    else:
        display(thing)


# render.py puts its own outlet here.
outlet = _to_notebook if IN_NOTEBOOK else _to_terminal
