"""The tests of instruments, each an auxiliary regression."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from formulacv.inference.covariance import Covariance
from formulacv.inference.regression import Regression
from formulacv.inference.significance import upper_tail
from formulacv.models.instrumental.two_stages import TwoStages
from formulacv.results import labels


def instrument_tests(
    fit: TwoStages, covariance: Callable[[Regression], Covariance] | None = None
) -> pd.DataFrame:
    """Weak instruments, Wu-Hausman and Sargan, with `df1`, `df2`, `statistic` and `p_value`.

    The first two are Wald tests if there is a way to get a regression's `covariance`. A column is
    endogenous if the instruments do not reproduce it, however it is spelt after the bar.
    """

    def regression(y: np.ndarray, *blocks: np.ndarray) -> Regression:
        return Regression(np.concatenate(blocks, axis=1), y, fit.weights, fit.absorbed)

    def f_test(y: np.ndarray, kept: np.ndarray, added: np.ndarray) -> list[float]:
        statistic, *df = regression(y, kept, added).test_columns_from(kept.shape[1], covariance)
        return [*df, statistic, upper_tail(statistic, (int(df[0]), df[1]))]

    endogenous, names, rows = fit.endogenous(), [], []
    exogenous = fit.x[:, np.setdiff1d(fit.plain.kept, endogenous)]
    # The instruments that are not regressors, so that robust covariances see the first stage as is.
    both = regression(fit.y, exogenous, fit.z).solution.kept - exogenous.shape[1]
    excluded = fit.z[:, both[both >= 0]]
    for column in endogenous:
        which = f" ({fit.names[column]})" if len(endogenous) > 1 else ""
        names.append(f"Weak instruments{which}")
        rows.append(f_test(fit.x[:, column], exogenous, excluded))
    rows.append(f_test(fit.y, fit.x[:, fit.plain.kept], fit.projected[:, endogenous]))
    # n times the share of the residuals that the instruments explain.
    spare, sargan = fit.first.rank - fit.plain.rank, np.nan
    if spare and fit.rss:
        explained = (fit.row_weights * fit.residuals) @ fit.z @ fit.first.whitener
        sargan = fit.nobs * (explained @ explained) / fit.rss
    rows.append([spare, np.nan, sargan, upper_tail(sargan, spare)])
    index, columns = [*names, "Wu-Hausman", "Sargan"], ["df1", "df2", "statistic", "p_value"]
    return pd.DataFrame(np.array(rows, dtype=float), labels(index), labels(columns))
