"""`plm`, and the tests that choose among its models."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from formulacv.arguments import choice, shown
from formulacv.errors import ArgumentError, ArgumentTypeError, DataError, warn
from formulacv.formula.absorbing import key_names
from formulacv.formula.building import panel_frame
from formulacv.formula.editing import names_in
from formulacv.formula.formula import parsed
from formulacv.formula.source import Source
from formulacv.inference.significance import SignificanceTest, upper_tail
from formulacv.keywords import explained
from formulacv.models.panel.fit import PanelFit
from formulacv.models.panel.panel_model import PanelModel, PanelRecipe, transform_and_fit
from formulacv.user_data import Data, PerRow


@explained
def plm(
    formula: str,
    data: Data,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    *,
    effect: str = "individual",
    model: str = "within",
    index: str | Sequence[str] | None = None,
) -> PanelModel:
    """Fit a linear panel model, as R's plm package does.

    Parameters
    ----------
    formula : str
        Instruments, if any, follow a bar as in `ivreg`.
    data : DataFrame or dict
        One row for each unit and time, in any order. The panel may be unbalanced.
    subset, weights
        As in `lm`. As in plm, weights apply after the means are taken out; for weighted means,
        use `feols`.
    effect : {"individual", "time", "twoways"}
    model : {"within", "random", "pooling", "fd", "between"}
        Fixed effects; random effects, by Swamy and Arora's method; least squares on all rows, on
        first differences, or on the groups' means.
    index : [unit, time], optional
        Columns, or levels of the index. By default a two-level index, or else the first two
        columns. With only a unit, its rows are in time order. As terms of the formula they
        are factors, so ``+ year`` gives a dummy for each year.

    Returns
    -------
    PanelModel
        A regressor that the transformation removes is dropped, with a warning that names it.

    Examples
    --------
    >>> fit = plm("invest ~ value + capital", load_data("Grunfeld"), index=["firm", "year"])
    >>> coef(fit).round(4).to_dict()
    {'value': 0.1101, 'capital': 0.31}
    """
    recipe, source = PanelRecipe.read(model, effect), Source(data)
    if index is not None:
        source.panel_keys = key_names(index, "index")
    else:
        source.panel_keys = source.keys_of_index or _first_two(source, formula)
    source.keys_are_factors = True
    if not 0 < len(source.panel_keys) <= 2:
        raise ArgumentError(f"index must name a unit and a time, not {shown(index)}.")
    frame = panel_frame(formula, source, absorbs=False, subset=subset, weights=weights)
    return transform_and_fit(frame, recipe)


def _first_two(source: Source, formula: str) -> tuple[str, ...]:
    """R's default index, unless those columns are plainly measurements."""
    response = parsed(formula)[0]
    for name in source.names[:2]:
        column = source.series(name)
        is_fractional = (
            column.dtype.kind == "f" and (column % 1 > 0).any() and not column.duplicated().any()
        )
        if is_fractional or response is not None and name in names_in(response.text):
            raise ArgumentError(
                f"the first two columns are taken for the unit and the time, but {name!r} is "
                "neither. Name them, as in index=['firm', 'year']."
            )
    return tuple(source.names[:2])


def _refuse_unlike(call: str, first: object, second: object) -> None:
    if not (isinstance(first, PanelFit) and isinstance(second, PanelFit)):
        raise ArgumentTypeError(f"{call} compares two fits by plm, such as a within and another.")
    if first.frame.response_name != second.frame.response_name or first.frame.n != second.frame.n:
        raise ArgumentError(f"{call} needs two fits of one response on the same rows.")


@explained
def phtest(first: PanelModel, second: PanelModel) -> SignificanceTest:
    """Hausman's test that two panel estimators, usually within and random, estimate the same.

    Parameters
    ----------
    first, second : PanelModel
        In either order. The slopes that both have are compared, with their classical covariances.

    Returns
    -------
    SignificanceTest
        A small p-value speaks against random effects.

    Examples
    --------
    >>> within = plm("invest ~ value + capital", load_data("Grunfeld"), index=["firm", "year"])
    >>> round(phtest(within, update(within, model="random")).p_value, 4)
    0.1376
    """
    _refuse_unlike("phtest", first, second)
    names = first.coefficients.index.intersection(second.coefficients.index)
    names = names.drop("(Intercept)", errors="ignore")
    gap = (first.coefficients - second.coefficients)[names].to_numpy()
    if not gap.any():
        raise ArgumentError("phtest needs two different estimators with a slope in common.")
    ours, theirs = (fit.vcov().loc[names, names].to_numpy() for fit in (first, second))
    scale = np.sqrt(ours.diagonal())
    difference = (ours - theirs) / np.outer(scale, scale)
    if np.ptp(np.sign(np.linalg.eigvalsh(difference).round(8))) == 2:
        warn(
            "neither fit has the smaller covariance, so the statistic is only roughly chi-squared."
        )
    statistic = abs(float(gap / scale @ np.linalg.solve(difference, gap / scale)))
    heading = [
        f"Hausman test: {first.formula}",
        f"{first.description} against {second.description}",
    ]
    return SignificanceTest(
        statistic, len(names), upper_tail(statistic, len(names)), "chisq", [*heading]
    )


@explained
def pFtest(first: PanelModel, second: PanelModel) -> SignificanceTest:
    """The F test that a within model's effects, or those it adds to another's, are all zero.

    Parameters
    ----------
    first, second : PanelModel
        A within model; and a pooled one, or a within model with fewer effects or terms.

    Returns
    -------
    SignificanceTest

    Examples
    --------
    >>> within = plm("invest ~ value + capital", load_data("Grunfeld"), index=["firm", "year"])
    >>> round(pFtest(within, update(within, model="pooling")).statistic, 2)
    49.21
    """
    _refuse_unlike("pFtest", first, second)
    df = second.df_residual - first.df_residual, first.df_residual
    models = {getattr(fit, "model", "within") for fit in (first, second)}
    if min(df) < 1 or not models <= {"within", "pooling"}:
        raise ArgumentError("pFtest takes a within model first, and then a smaller or pooled one.")
    statistic = (second.deviance / first.deviance - 1) * df[1] / df[0]
    heading = f"F test for the effects: {first.formula}"
    return SignificanceTest(statistic, df, upper_tail(statistic, df), "F", [heading])


@explained
def plmtest(fit: PanelModel, effect: str = "individual", type: str = "honda") -> SignificanceTest:
    """Lagrange's multiplier test that a panel has no effects, from its pooled residuals.

    Parameters
    ----------
    fit : PanelModel
        Of any kind, without weights or instruments. Its formula is fitted again, pooled.
    effect : {"individual", "time", "twoways"}
    type : {"honda", "bp"}
        Honda's one-sided normal test, or Breusch and Pagan's chi-squared test.

    Returns
    -------
    SignificanceTest
        A small p-value speaks against pooling.

    Examples
    --------
    >>> fit = plm("invest ~ value + capital", load_data("Grunfeld"), index=["firm", "year"])
    >>> round(plmtest(fit, type="bp").statistic, 2)
    874.75
    """
    from scipy.special import ndtr

    if not isinstance(fit, PanelModel):
        raise ArgumentTypeError(f"plmtest takes a fit by plm, not {shown(fit)}.")
    recipe, kind = PanelRecipe.read("pooling", effect), choice("type", type, ("honda", "bp"))
    frame = fit.frame
    if fit.is_instrumented or frame.weights is not None:
        raise ArgumentError("plmtest takes a fit without weights or instruments.")
    assert frame.source.panel is not None
    errors, scores = transform_and_fit(frame, recipe).residuals().to_numpy(), []
    for grouping in recipe.groupings(frame.source.panel):
        codes = frame.group_codes(grouping)
        if not (pairs := np.sum(np.bincount(codes) ** 2) - frame.n):
            raise DataError(f"no two rows share a {grouping.name}, so it has no effect to test.")
        # With no effects, the products of two errors of one group have mean zero.
        products = np.sum(np.bincount(codes, errors) ** 2) / (errors @ errors) - 1
        scores.append(float(frame.n * products / np.sqrt(2 * pairs)))
    heading = f"Lagrange multiplier test for {effect} effects: {fit.formula}"
    if kind == "honda":
        z = sum(scores) / len(scores) ** 0.5
        return SignificanceTest(z, None, float(ndtr(-z)), "normal", [heading])
    statistic, df = sum(score**2 for score in scores), len(scores)
    return SignificanceTest(statistic, df, upper_tail(statistic, df), "chisq", [heading])
