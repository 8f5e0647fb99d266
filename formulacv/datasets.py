"""The data sets of *An Introduction to Statistical Learning*, and a few of econometrics."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from formulacv.arguments import choice
from formulacv.keywords import explained

NAMES = (
    *("Auto", "Bikeshare", "Boston", "BrainCancer", "Caravan", "Carseats", "College", "Credit"),
    *("Default", "Hitters", "NYSE", "OJ", "Portfolio", "Publication", "Smarket", "Wage", "Weekly"),
    *("Card", "Engel", "Grunfeld", "Mroz", "USMacro", "WagePanel"),
)

# The factors whose levels in R are not simply their sorted values.
_LEVELS: dict[tuple[str, str], list[str]] = {
    ("Bikeshare", "mnth"): [
        *("Jan", "Feb", "March", "April", "May", "June"),
        *("July", "Aug", "Sept", "Oct", "Nov", "Dec"),
    ],
    ("Bikeshare", "hr"): [str(hour) for hour in range(24)],
    ("Bikeshare", "weathersit"): ["clear", "cloudy/misty", "light rain/snow", "heavy rain/snow"],
    ("BrainCancer", "diagnosis"): ["Meningioma", "LG glioma", "HG glioma", "Other"],
    ("Grunfeld", "firm"): [
        *("General Motors", "US Steel", "General Electric", "Chrysler", "Atlantic Refining", "IBM"),
        *("Union Oil", "Westinghouse", "Goodyear", "Diamond Match", "American Steel"),
    ],
}

# The data sets whose text R holds as text, and not as factors.
_WITHOUT_FACTORS = ("NYSE", "Publication")

# These files hold such values as 1.5719999999999998 for R's 1.572, which breaks ties in knn.
_SHORT_DECIMALS = ("Credit", "Hitters", "OJ", "Smarket", "Weekly")


def _folder() -> Path:
    package = Path(__file__).parent
    # A wheel holds the files inside the package; a checkout, beside it.
    return package / "data" if (package / "data").is_dir() else package.parent / "data"


@explained
def load_data(name: str) -> pd.DataFrame:
    """Load one of ISLR's data sets, as R's ISLR2 package holds it, or one of econometrics.

    Parameters
    ----------
    name : str
        From ISLR: Auto, Bikeshare, Boston, BrainCancer, Caravan, Carseats, College, Credit,
        Default, Hitters, NYSE, OJ, Portfolio, Publication, Smarket, Wage or Weekly.
        From econometrics: Card, Engel, Grunfeld, Mroz, USMacro or WagePanel.

    Returns
    -------
    pandas.DataFrame
        A new frame with a RangeIndex. R's factors are categoricals in R's level order.
        Credit has the columns of the book's first edition, and NYSE's `date` holds dates.
        Grunfeld is AER's, with 11 firms; plm's has the first 10. Mroz is wooldridge's `mroz`.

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
            labels = frame[column].map(str, na_action="ignore")
            frame[column] = pd.Categorical(labels, _LEVELS[name, column])
        elif frame[column].dtype.kind == "O" and name not in _WITHOUT_FACTORS:
            frame[column] = frame[column].astype("category")
    return frame.round(10) if name in _SHORT_DECIMALS else frame
