# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A five-minute start
#
# **What predicts a car's fuel economy, how well, and how sure are we?** Four calls answer that:
# `lm` fits a model, `cv` scores it on rows it has not seen, `compare` chooses among several, and
# `boot_glm` measures the uncertainty.

# %%
import matplotlib.pyplot as plt
import pandas as pd

from formulacv import boot_glm, compare, cv, lm, load_data, predict, summary

Auto = load_data("Auto")
print("\nThe first of 392 cars")
print(Auto[["name", "mpg", "weight", "year"]].head(3))

# %% [markdown]
# ## Fit
#
# A model is an R formula, in quotes, and a pandas data frame.

# %%
line = lm("mpg ~ weight", Auto)
print(summary(line))
line.plot()
plt.show()  # Four diagnostic plots of the straight line

# %% [markdown]
# Heavier cars do fewer miles to the gallon. But the residuals in the first panel bend, so a
# straight line is the wrong shape.
#
# ## Cross-validate
#
# Split the cars into ten folds, and predict each fold from a fit to the other nine. `seed` fixes
# the folds, using R's own random number generator.

# %%
held_out = cv(line, K=10, seed=1)
print(held_out)

# %% [markdown]
# The square root of that mean squared error is a typical miss: a little over 4 miles per gallon.
#
# ## Compare
#
# Can a curve do better? Does the model year help, or the acceleration? `compare` scores every
# formula on the same folds.

# %%
models = {
    "line": "mpg ~ weight",
    "curve": "mpg ~ poly(weight, 2)",
    "+ year": "mpg ~ poly(weight, 2) + year",
    "+ acceleration": "mpg ~ poly(weight, 2) + year + acceleration",
}
contest = compare(models, Auto, K=10, seed=1)
print(contest)
contest.plot()
plt.show()  # Cross-validated error of the four models

# %% [markdown]
# Read the `cv` column, where lower is better. The curve helps a little, and the year nearly halves
# the error. Acceleration changes it by less than `diff_se`, the standard error of that difference,
# so we leave it out. The `se` column is too small for an interval around an error; for
# [one that holds](how_sure.md), use `confint(contest)`.
#
# ## Predict, and bootstrap

# %%
chosen = lm(models["+ year"], Auto)
cars = pd.DataFrame({"weight": [3000, 3000], "year": [72, 80]}, index=["1972", "1980"])
print("\nA car of 3,000 pounds")
print(predict(chosen, cars, interval="prediction").round(1))

resampled = boot_glm(chosen, R=1999, seed=1)
print("\nA 95% bootstrap interval for the gain per year")
print(resampled.confint().loc[["year"]].round(2))

# %% [markdown]
# At a given weight, each model year brought between about 0.7 and 0.9 more miles per gallon.
#
# ## Exercises
#
# 1. Add `factor(origin)` to the chosen model. Does it earn its place?
# 2. Replace `poly(weight, 2)` with `log(weight)`, and with the spline `ns(weight, 4)`.
# 3. Misspell a column's name, and read the error.
# 4. Ask `compare` to judge `mpg ~ weight` against `log(mpg) ~ weight`. Why does it refuse?
