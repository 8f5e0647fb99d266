"""Carseats with the further columns that reference/likelihood.R gives it."""

import pandas as pd

from formulacv import load_data

STORES = load_data("Carseats").assign(
    shelf=lambda d: pd.Categorical(d.ShelveLoc, ["Bad", "Medium", "Good"]),
    visits=lambda d: d.Advertising,
    dollars=lambda d: 1000 * d.Income,
    copies=lambda d: d.Education % 3 + 1,
    share=lambda d: d.Age / 50,
    urban=lambda d: 1.0 * (d.Urban == "Yes"),
    old=lambda d: d.Age > 55,
    years=lambda d: d.Education // 3,
)
ORDERED = "shelf ~ Sales + scale(Price) + US"
