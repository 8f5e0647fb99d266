import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from formulacv import ArgumentError, glm, lm, load_data, plot
from formulacv.plots.diagnostics import scatter

Auto = load_data("Auto").set_index("name", drop=False).rename_axis(None)
FIT = lm("mpg ~ weight", Auto)
every_fit = pytest.mark.parametrize("fit", [FIT, glm("I(mpg > 20) ~ weight", Auto, "binomial")])


@every_fit
def test_four_panels_are_the_default(fit):
    panels = fit.plot().ravel()
    assert len(panels) == 4
    assert_allclose(panels[3].lines[0].get_xdata(), fit.hatvalues())
    _, ax = plt.subplots()
    assert fit.plot(ax, which=2).get_title() == "Normal Q-Q"


@pytest.mark.parametrize("which", [0, 7, 1.5, "4", [1, 2], np.array([1, 2])])
def test_other_panels_are_refused(which):
    with pytest.raises(ArgumentError, match="from 1 to 6"):
        FIT.plot(which=which)


@every_fit
def test_cooks_distance_by_row(fit):
    ax, cook = plot(fit, which=4), fit.cooks_distance()
    tips = [segment[1] for segment in ax.collections[0].get_segments()]
    assert_allclose(tips, np.c_[np.arange(392), cook])
    assert [text.get_text() for text in ax.texts] == list(cook.nlargest(3).index)


@every_fit
def test_cooks_distance_against_leverage(fit):
    ax, h = plot(fit, which=6), fit.hatvalues()
    assert_allclose(ax.lines[0].get_xydata(), np.c_[h / (1 - h), fit.cooks_distance()])
    rays = [line.get_xydata()[1] for line in ax.lines if line.get_linestyle() == "--"]
    sizes = [float(text.get_text()) for text in ax.texts[3:]]
    assert len(rays) > 1
    assert_allclose([np.sqrt(fit.rank * y / x) for x, y in rays], sizes)


def test_a_row_with_leverage_one_keeps_the_others_in_place():
    fit = lm("mpg ~ weight + first", Auto.assign(first=np.arange(392) == 0))
    assert plot(fit, which=4).texts[0].xy[0] == fit.cooks_distance().argmax()
    assert len(plot(fit, which=6).lines[0].get_xdata()) == 391


@pytest.mark.parametrize("which", [4, 6])
@pytest.mark.parametrize("formula", ["y ~ 0", "y ~ 1", "y ~ 0 + x", "y ~ factor(x)"])
def test_degenerate_fits_are_drawn(formula, which):
    fit = lm(formula, pd.DataFrame({"x": [0, 1, 2, 3], "y": [1.0, 3, 2, 7]}))
    plot(fit, which=which).figure.canvas.draw()


def test_scatter_draws_the_complete_pairs():
    _, ax = plt.subplots()
    assert scatter(ax, np.array([1, 2, 3]), np.array([4, np.nan, 6]), "x", "y") is ax
    assert ax.lines[0].get_xydata().tolist() == [[1, 4], [3, 6]]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")


def test_scatter_keeps_text_as_text():
    odd = r"$\nonsense$"
    ax = scatter(None, np.array([odd, None, "b"]), np.arange(3), odd, odd)
    ax.figure.canvas.draw()  # matplotlib would fail to parse the text as mathematics
    assert len(ax.get_xticks()) == 2
