"""The wild bootstrap test with its fit, against pyfixest's. Needs pyfixest and wildboottest."""

import warnings

import numpy as np
import pandas as pd
import pyfixest
from harness import heading, race

from formulacv import boot_test, lm


def simulated(rows: int, clusters: int, regressors: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    state = rng.integers(clusters, size=rows)
    shape = 1 + regressors
    columns = rng.normal(size=(clusters, shape))[state] + rng.normal(size=(rows, shape))
    names = ["y", *(f"x{k + 1}" for k in range(regressors))]
    return pd.DataFrame(columns, columns=names).assign(state=state)


def compare(
    rows: int, clusters: int, regressors: int, R: int = 9999, target: float | None = None
) -> None:
    """With no `clusters`, each row has its own multiplier."""
    data = simulated(rows, clusters or rows, regressors)
    formula, cluster = "y ~ " + " + ".join(data.columns[1:-1]), "state" if clusters else None
    vcov = {"CRV1": cluster} if clusters else "HC1"
    race(
        f"{rows:,} rows, {regressors} regressors, {clusters or 'no'} clusters, R={R}",
        lambda: boot_test(lm(formula, data), "x1 = 0", cluster, R, seed=1),
        {
            "pyfixest": lambda: pyfixest.feols(formula, data, vcov=vcov).wildboottest(
                param="x1", reps=R, seed=1
            )
        },
        target,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    heading("boot_test, with its fit")
    compare(50_000, 40, 3, target=2)
    compare(500, 20, 3)
    compare(50_000, 500, 20)
    compare(1_000_000, 50, 5)
    compare(2_000, 0, 3, R=999)
