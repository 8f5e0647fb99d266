"""The residuals and leverages with which a generalized linear model is checked and resampled."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from formulacv.arguments import shown
from formulacv.errors import ArgumentTypeError
from formulacv.inference.parametric import ParametricModel
from formulacv.keywords import explained
from formulacv.results import Report, Result, Table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class GLMDiagnostics(Result):
    """Diagnostics for each row of a fit.

    Attributes
    ----------
    res : pandas.Series
        Jackknife deviance residuals.
    rd, rp : pandas.Series
        Standardised deviance and Pearson residuals.
    cook : pandas.Series
        Approximate Cook statistics.
    h : pandas.Series
        Leverages.
    sd : float
        The scale of the residuals: the root of the dispersion for the gaussian and Gamma
        families, and 1 for all others, as in R.
    """

    res: pd.Series
    rd: pd.Series
    rp: pd.Series
    cook: pd.Series
    h: pd.Series
    sd: float
    _eta: np.ndarray
    _rank: int

    def to_frame(self) -> pd.DataFrame:
        """A row for each row of the fit, with `res`, `rd`, `rp`, `cook` and `h`."""
        columns = {
            name: getattr(self, name).to_numpy() for name in ("res", "rd", "rp", "cook", "h")
        }
        return pd.DataFrame(columns, index=self.h.index)

    def plot(self, ax: np.ndarray | None = None) -> list[Axes]:
        """Draw the four panels of R's ``glm.diag.plots``, and return their axes."""
        from formulacv.plots.bootstrap import glm_diagnostics_plot

        return glm_diagnostics_plot(self.to_frame(), self._eta, self._rank, ax)

    def _report(self) -> Report:
        table = self.to_frame()
        return [
            "GENERALIZED LINEAR MODEL DIAGNOSTICS",
            f"{len(table)} rows, with sd = {self.sd:.6g}. Those of largest Cook statistic:",
            "",
            Table(table.nlargest(5, "cook"), 4),
        ]


@explained
def glm_diag(glmfit: ParametricModel) -> GLMDiagnostics:
    """Compute a fit's standardised residuals and influence, as R's ``glm.diag`` does.

    Parameters
    ----------
    glmfit : the result of glm or lm

    Returns
    -------
    GLMDiagnostics
        With `res`, `rd`, `rp`, `cook`, `h`, `sd` and `plot()`. A row of leverage 1 has NaN.

    Examples
    --------
    >>> from formulacv.bootstrap import glm_diag
    >>> int(glm_diag(glm("medv ~ lstat", load_data("Boston"))).cook.idxmax())
    374
    """
    if not (isinstance(glmfit, ParametricModel) and hasattr(glmfit, "null_deviance")):
        raise ArgumentTypeError(f"glm_diag needs the result of glm or lm, not {shown(glmfit)}.")
    h = glmfit.hatvalues()
    pearson, deviance = (glmfit.residuals(k).to_numpy() for k in ("pearson", "deviance"))  # type: ignore[call-arg]
    sd, leverage = 1.0, h.to_numpy()
    if glmfit.family is not None and glmfit.family.name in ("gaussian", "Gamma"):
        sd = np.sqrt(pearson @ pearson / glmfit.df_residual) if glmfit.df_residual else np.nan
    slack = np.where(leverage < 1, 1 - leverage, np.nan)
    with np.errstate(all="ignore"):
        rp, rd = pearson / (sd * np.sqrt(slack)), deviance / (sd * np.sqrt(slack))
    res = np.sign(rd) * np.sqrt(slack * rd**2 + leverage * rp**2)
    cook = leverage * rp**2 / (slack * glmfit.rank)
    columns = {"res": res, "rd": rd, "rp": rp, "cook": cook, "h": leverage}
    return GLMDiagnostics(
        **{name: pd.Series(values, h.index, name=name) for name, values in columns.items()},
        sd=float(sd),
        _eta=np.asarray(glmfit.predict(type="link")),
        _rank=glmfit.rank,
    )
