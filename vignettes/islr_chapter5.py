# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # ISLR's chapter 5 lab: cross-validation and the bootstrap
#
# **How well will a fitted model predict, and how far can we trust an estimate?** This page works
# through every analysis in the resampling lab of *An Introduction to Statistical Learning* (second
# edition). formulacv has R's random number generator, so the book's seeds give the book's numbers.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import (
    boot,
    coef,
    compare,
    cv_glm,
    glm,
    lm,
    load_data,
    predict,
    sample,
    set_seed,
    summary,
)

Auto = load_data("Auto")

# %% [markdown]
# ## A validation set
#
# Does a car's fuel economy fall with horsepower along a line, or along a curve? Fit each shape to
# a random half of the 392 cars, and score it on the other half.
#
# Two things differ from R. Positions count from 0, so `sample` returns R's draw minus one. And
# R's `x[-train]` is `x.drop(train)`: in Python a negative position counts from the end, and
# leaves nothing out.


# %%
def validation_errors(seed):
    set_seed(seed)
    train = sample(392, 196)
    errors = {}
    for degree in (1, 2, 3):
        fit = lm("mpg ~ poly(horsepower, degree)", Auto, subset=train)
        errors[degree] = ((Auto.mpg - predict(fit, Auto)).drop(train) ** 2).mean()
    return errors


halves = pd.DataFrame({"seed 1": validation_errors(1), "seed 2": validation_errors(2)})
print("\nMean squared error on the validation set")
print(halves.rename_axis("degree").round(2))

# %% [markdown]
# On the first split the quadratic cuts the error from 23.27 to 18.72, and the cubic, at 18.79,
# adds nothing. The second split agrees about the shapes but not about the level: every error is
# higher. Cross-validation removes much of that luck by holding out every car once.
#
# ## Leave-one-out cross-validation
#
# `cv_glm` is R's `cv.glm`. It takes a `glm`, which by default is the same fit as `lm`.

# %%
line = glm("mpg ~ horsepower", data=Auto)
both = pd.DataFrame({"glm": coef(line), "lm": coef(lm("mpg ~ horsepower", data=Auto))})
print("\nOne line, fitted twice")
print(both.round(4))
print()
print(cv_glm(Auto, line))

# %% [markdown]
# The error and its bias-adjusted twin are R's `delta`. One is the estimate itself, 24.23. The other
# corrects for training on fewer cars than we have, which hardly matters when only one is missing.
#
# ## Ten-fold cross-validation
#
# Now try degrees 1 to 10, leaving out one car at a time and then a tenth at a time. `cv_glm` also
# takes a formula directly.

# %%
formulas = {degree: f"mpg ~ poly(horsepower, {degree})" for degree in range(1, 11)}
curves = pd.DataFrame(index=pd.Index(formulas, name="degree"))
curves["leave-one-out"] = [cv_glm(f, Auto).delta[0] for f in formulas.values()]

set_seed(17)
curves["ten-fold"] = [cv_glm(f, Auto, K=10).delta[0] for f in formulas.values()]
print("\nCross-validated mean squared error")
print(curves.round(2))

# %% [markdown]
# Both columns drop sharply at degree 2, and after that only wobble. Is the dip at degree 7 worth
# five more coefficients? Error bars help to judge.

# %%
degrees = compare(formulas, Auto, K="loo")
ax = degrees.plot()
ax.set_xlabel("Degree")
plt.show()  # Leave-one-out error against degree

# %% [markdown]
# The quadratic is well within one standard error of the minimum, so it is the model to report.
# That bar is a rule for choosing, and no interval for the error: see [how sure it is](how_sure.md).
#
# ## The bootstrap: a portfolio weight
#
# Put a share $\alpha$ of your money in asset $X$ and the rest in $Y$. The variance of the return
# is least when
#
# $$\alpha = \frac{\sigma_Y^2 - \sigma_{XY}}{\sigma_X^2 + \sigma_Y^2 - 2\sigma_{XY}}.$$
#
# We can estimate $\alpha$ from the 100 returns in `Portfolio`, but what is its standard error?
# Write the estimate as a function of the data and of the rows to use. Take those rows first,
# with `data.iloc[index]`, and compute everything from them. To resample one column alone, use
# `data.X.to_numpy()[index]`: pandas pairs columns by row label, which would undo the resampling.

# %%
Portfolio = load_data("Portfolio")


def alpha(data, index):
    rows = data.iloc[index]
    s = np.cov(rows.X, rows.Y)
    return (s[1, 1] - s[0, 1]) / (s[0, 0] + s[1, 1] - 2 * s[0, 1])


set_seed(7)
estimates = {
    "all 100 rows": alpha(Portfolio, np.arange(100)),
    "one resample": alpha(Portfolio, sample(100, 100, replace=True)),
}
print("\nThe estimated share in X")
print(pd.Series(estimates).round(4).to_string())

# %% [markdown]
# A resample, drawn with replacement, gives a different answer. `boot` draws a thousand of them
# and measures their spread. As in R, `t1*` is the first number that the function returns.

# %%
shares = boot(Portfolio, alpha, R=1000)
print()
print(shares)
ax = shares.plot()
ax.set_xlabel("Share in X, t1*")
plt.show()  # A thousand bootstrap estimates of the share in X

# %% [markdown]
# The best share is about 0.58, with a standard error of 0.09.
#
# ## The bootstrap: regression coefficients
#
# The same recipe works for a regression. Here theory has an answer too, so we can compare.


# %%
def line_coefficients(data, index):
    return coef(lm("mpg ~ horsepower", data, subset=index))


set_seed(1)
lines = {
    "all 392 cars": line_coefficients(Auto, np.arange(392)),
    "one resample": line_coefficients(Auto, sample(392, 392, replace=True)),
    "another": line_coefficients(Auto, sample(392, 392, replace=True)),
}
print("\nThe line's coefficients")
print(pd.DataFrame(lines).round(4))

line_boot = boot(Auto, line_coefficients, R=1000)
print()
print(line_boot)

line_table = summary(lm("mpg ~ horsepower", Auto)).coefficients
print("\nThe usual standard errors of the line")
print(line_table.iloc[:, :2].round(4))

# %% [markdown]
# The bootstrap's standard errors are the larger: 0.84 against 0.72 for the intercept. The usual
# formula assumes that the line is the true shape and that every car scatters equally about it.
# Neither holds here, and resampling cars assumes neither. What about the quadratic?

# %%
quadratic = "mpg ~ horsepower + I(horsepower^2)"

set_seed(1)
curve_boot = boot(Auto, lambda data, index: coef(lm(quadratic, data, subset=index)), R=1000)
curve_table = summary(lm(quadratic, Auto)).coefficients.iloc[:, :2]
curve_table["Bootstrap SE"] = curve_boot.se
print("\nThe quadratic's standard errors")
print(curve_table.round(6))

# %% [markdown]
# With a better shape the two kinds of standard error are closer, in proportion, but still not
# equal: economical cars scatter more than thirsty ones. [The econometrics
# vignette](econometrics.md) deals with that.
#
# ## Exercises
#
# 1. Call `validation_errors` with twenty seeds. How often does the cubic beat the quadratic? How
#    often does the line?
# 2. The ten-fold loop draws new folds for each degree. Pass `seed=17` to every call, so that all
#    degrees share their folds. Is the curve smoother, and why?
# 3. Estimate the standard error of the median of `medv` in `Boston`.
# 4. The book's first edition used an older sampler. In `validation_errors`, pass
#    `sample_kind="Rounding"` to `set_seed`. Does the conclusion change?
