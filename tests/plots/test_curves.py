import matplotlib.pyplot as plt
import numpy as np

from formulacv import compare, cv, lm, load_data, plot, validation_set

Auto = load_data("Auto")
FIT = lm("mpg ~ weight", Auto)
DEGREES = {d: f"mpg ~ poly(horsepower, {d})" for d in range(1, 6)}


def line(ax, label):
    (found,) = (each for each in ax.lines if each.get_label() == label)
    return found


def test_the_curve_marks_the_minimum_and_the_one_standard_error_rule():
    result = compare(DEGREES, Auto, "loo")
    _, ax = plt.subplots()
    assert result.plot(ax=ax) is ax
    assert line(ax, "Minimum").get_xydata().tolist() == [[5, result.error[5]]]
    assert line(ax, "Minimum + 1 SE").get_ydata()[0] == result.error[5] + result.se[5]
    assert line(ax, "Simplest within 1 SE").get_xdata()[0] == 2
    assert line(result.plot(kind="bic"), "Best").get_xdata()[0] == result.table.bic.idxmin()


def test_repeats_are_overlaid():
    result = validation_set(DEGREES, Auto, repeats=4)
    drawn = [each.get_ydata() for each in plot(result).lines[:4]]
    np.testing.assert_array_equal(drawn, result.repeat_errors)


def test_the_fold_diagram_shows_the_held_out_rows():
    result = cv(FIT, 4)
    roles = result.plot(kind="folds").images[0].get_array()
    assert roles.argmax(axis=0).tolist() == result.folds.tolist()


def test_names_stay_text():
    odd = r"<b>$\nonsense$"
    data = Auto.assign(**{odd: Auto.weight}).set_axis([f"{odd}{k}" for k in range(392)])
    fit = lm(f"mpg ~ `{odd}`", data)
    comparison = compare({odd: fit, "other": "mpg ~ year"}, data)
    for ax in (comparison.plot(), *(fit.plot(which=k) for k in (1, 4, 6))):
        ax.figure.canvas.draw()  # matplotlib would fail to parse the name as mathematics
    for result in (fit, fit.summary(), cv(fit), comparison):
        assert "<b>" not in result._repr_html_()
        assert "&lt;b&gt;<span>$</span>" in result._repr_html_()
