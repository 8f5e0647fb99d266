"""F tests of a linear fit's terms, added in order."""

import numpy as np
import pandas as pd

from formulacv.models.linear.fit import LinearFit


def sequential_tests(fit: LinearFit, df_residual: float) -> pd.DataFrame:
    """R's table of each term's sum of squares after the earlier ones; a glm's are working ones."""
    from scipy.special import fdtrc

    solution, labels = fit.estimate.solution, fit.frame.formula.term_labels()
    terms, scaled = fit.frame.design.assign[solution.kept], fit.scaled_residuals()
    present = np.unique(terms[terms > 0])
    df = np.append(np.bincount(terms)[present], df_residual)
    squares = np.append(np.bincount(terms, solution.effects**2)[present], scaled @ scaled)
    with np.errstate(all="ignore"):
        means = squares / df
        ratio = np.append(means[:-1] / means[-1], np.nan)
    table = {"Df": df, "Sum Sq": squares, "Mean Sq": means, "F value": ratio}
    table["Pr(>F)"] = fdtrc(df, df_residual, ratio)
    return pd.DataFrame(table, [*(labels[term - 1] for term in present), "Residuals"])
