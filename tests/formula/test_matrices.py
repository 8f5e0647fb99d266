"""Every operator and function of a formula, against R's model.matrix."""

import re

import numpy as np
import pandas as pd
import pytest
from recorded import as_r_names_them, assert_equals_r, recorded, with_o_ordered

from formulacv.formula.building import model_frame
from formulacv.formula.values import array_of

R = recorded("formulas")
FORMULAS = [text for text in R if "~" in text]
# R computes these afresh on new rows; test_learning.py shows what we do instead.
RECOMPUTED = re.compile(r"(mean|quantile|\bmax|range|polym)\(|cut\([^,]*, \d\)|\(factor\(k|, poly")

pytestmark = pytest.mark.filterwarnings("ignore::formulacv.FormulaCVWarning")


def table(name):
    data = pd.DataFrame(R[name])
    data["o"] = pd.Categorical(data["o"], ["XS", "S", "M", "L", "XL"], ordered=True)
    return data.assign(day=pd.to_datetime(data["day"]))


DATA, NEW = table("data"), table("new")


@pytest.mark.parametrize("text", FORMULAS)
def test_design_equals_r(text):
    frame, want = model_frame(with_o_ordered(text), DATA, needs_response=False), R[text]
    assert as_r_names_them(frame.design.names) == want["names"]
    assert_equals_r(frame.matrix, want["matrix"])
    if "response" in want:
        assert_equals_r(array_of(frame.response), want["response"])
    assert_equals_r([] if frame.offset is None else frame.offset, want.get("offset", []))
    if "new" in want and not RECOMPUTED.search(text):
        rows, fresh = frame.new_rows(NEW)[0], np.array(want["new"], dtype=float)
        incomplete = np.isnan(fresh).any(axis=1) | np.isnan(rows.offset if "offset" in want else 0)
        fresh[incomplete] = np.nan
        assert_equals_r(rows.matrix, fresh)
