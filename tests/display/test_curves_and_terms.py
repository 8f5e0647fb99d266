import matplotlib.pyplot as plt
import numpy as np
import pytest

from formulacv import (
    ArgumentError,
    ArgumentTypeError,
    abline,
    coef,
    glm,
    lines,
    lm,
    load_data,
    plot,
    predict,
    termplot,
)

AUTO = load_data("Auto")


def test_abline_draws_the_fit_and_keeps_the_view():
    fit, ax = lm("mpg ~ year", AUTO), plot(AUTO.year, AUTO.mpg, col="grey")
    view = ax.axis()
    assert abline(fit, col="red", lwd=3, lty=2) is ax and ax.axis() == view
    line = ax.lines[-1]
    assert (line.get_color(), line.get_linewidth(), line.get_linestyle()) == ("red", 3, "--")
    ax.figure.canvas.draw()
    x, y = (line.get_transform() - ax.transData).transform([(0, 0), (1, 1)]).T
    np.testing.assert_allclose(np.polyfit(x, y, 1)[::-1], coef(fit))
    abline(h=[20, 30], v=75)
    assert [each.get_ydata()[0] for each in ax.lines[2:4]] == [20, 30] and len(ax.lines) == 5


def test_lines_draws_the_mean_with_a_band_from_the_links_scale():
    fit = glm("I(mpg > 25) ~ weight + I(weight^2)", AUTO, "binomial")
    ax = lines(fit)
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1]) == (AUTO.weight.min(), AUTO.weight.max())
    np.testing.assert_allclose(y, predict(fit, {"weight": x}, type="response"))
    eta = predict(fit, {"weight": x}, se_fit=True)
    edges = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert edges.max() == pytest.approx(1 / (1 + np.exp(-(eta.fit + 2 * eta.se_fit).max())))
    lines(fit, se=False)
    assert len(ax.collections) == 1
    assert ax.lines[0].get_linestyle() != ax.lines[1].get_linestyle()


def test_lines_takes_vectors_steps_and_variables_outside_the_data():
    x, y = AUTO.weight, AUTO.mpg  # noqa: F841
    for formula, data in [("y ~ log(x)", None), ("mpg ~ cut(weight, 3)", AUTO)]:
        assert np.isfinite(lines(lm(formula, data)).lines[-1].get_ydata()).all()
    assert len(lines(lm("mpg ~ factor(cylinders)", AUTO)).lines[-1].get_xdata()) == 5
    plt.close("all")
    ax = lines([1, 2], np.array([[3, 4], [5, 6]]), label="$a$")
    assert [each.get_ydata().tolist() for each in ax.lines] == [[3, 5], [4, 6]]
    assert ax.lines[0].get_label() == r"\$a\$"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: abline(lm("mpg ~ poly(weight, 2)", AUTO)), "use lines"),
        (lambda: abline(lm("mpg ~ scale(weight)", AUTO)), "Use lines"),
        (lambda: abline(glm("cylinders ~ weight", AUTO, "poisson")), "use lines"),
        (lambda: abline(1), "intercept, slope"),
        (lambda: abline(0, 1, col="rouge"), "one colour"),
        (lambda: abline(0, 1, lty=9), "lty must"),
        (lambda: lines(lm("mpg ~ weight + year", AUTO)), "'weight', 'year'"),
        (lambda: lines(AUTO.weight), "two vectors"),
        (lambda: lines(AUTO.weight, AUTO.mpg[::-1]), "another order"),
    ],
)
def test_what_cannot_be_drawn_is_refused(call, message):
    with pytest.raises((ArgumentError, ArgumentTypeError), match=message):
        call()


def test_termplot_draws_curves_levels_and_surfaces():
    fit = lm("mpg ~ ns(weight, 3) + factor(origin) * year + I(cylinders > 4) + weight:year", AUTO)
    axes, terms = termplot(fit), predict(fit, type="terms")
    assert [ax.get_xlabel() for ax in axes[:4]] == [
        *("weight", "factor(origin)", "year", "I(cylinders > 4)")
    ]
    assert axes[0].lines[0].get_ydata()[0] == terms["ns(weight, 3)"][AUTO.weight.idxmin()]
    for ax, groups in [(axes[1], AUTO.origin), (axes[3], AUTO.cylinders > 4)]:
        heights = [segment[0, 1] for segment in ax.collections[0].get_segments()]
        np.testing.assert_allclose(heights, terms[ax.get_ylabel()].groupby(groups).mean())
    assert [ax.get_title() for ax in axes[4:]] == ["year:weight"]
    assert not termplot(fit, "factor(origin)", se=False)[0].patches
    with pytest.raises(ArgumentError, match="must hold 5 Axes"):
        termplot(fit, ax=axes[0])
