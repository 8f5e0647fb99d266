"""The data sets of *An Introduction to Statistical Learning*."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from formulacv.arguments import choice
from formulacv.keywords import explained

NAMES = (
    *("Auto", "Bikeshare", "Boston", "Caravan", "Carseats", "College", "Credit", "Default"),
    *("Hitters", "NYSE", "OJ", "Portfolio", "Smarket", "Wage", "Weekly"),
)

# The factors whose levels in R are not simply their sorted values.
_LEVELS: dict[tuple[str, str], list[str]] = {
    ("Bikeshare", "mnth"): [
        *("Jan", "Feb", "March", "April", "May", "June"),
        *("July", "Aug", "Sept", "Oct", "Nov", "Dec"),
    ],
    ("Bikeshare", "hr"): [str(hour) for hour in range(24)],
    ("Bikeshare", "weathersit"): ["clear", "cloudy/misty", "light rain/snow", "heavy rain/snow"],
}


def _folder() -> Path:
    package = Path(__file__).parent
    # A wheel holds the files inside the package; a checkout, beside it.
    return package / "data" if (package / "data").is_dir() else package.parent / "data"


@explained
def load_data(name: str) -> pd.DataFrame:
    """Load one of the book's data sets, as R's ISLR2 package holds it.

    Parameters
    ----------
    name : str
        Auto, Bikeshare, Boston, Caravan, Carseats, College, Credit, Default, Hitters, NYSE,
        OJ, Portfolio, Smarket, Wage or Weekly.

    Returns
    -------
    pandas.DataFrame
        A new frame with a RangeIndex. R's factors are categoricals in R's level order.
        Credit has the columns of the book's first edition, and NYSE's `date` holds dates.

    Examples
    --------
    >>> Carseats = load_data("Carseats")
    >>> Carseats.shape, list(Carseats.ShelveLoc.cat.categories)
    ((400, 11), ['Bad', 'Good', 'Medium'])
    """
    choice("name", name, NAMES)
    frame = pd.read_csv(
        _folder() / f"{name}.csv",
        skipinitialspace=True,
        parse_dates=["date"] if name == "NYSE" else None,
    )
    for column in frame.columns:
        if (name, column) in _LEVELS:
            frame[column] = pd.Categorical(frame[column].astype(str), _LEVELS[name, column])
        elif frame[column].dtype.kind == "O" and name != "NYSE":
            frame[column] = frame[column].astype("category")
    return frame
