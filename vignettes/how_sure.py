# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How sure is a cross-validated error?
#
# **Cross-validation gives a number. How far from it might the model's real error lie?** With real
# data nobody can check, so we simulate: 100 rows and 20 independent predictors, of which four
# matter. The error that a fit makes on new rows is then known exactly. It is the variance of the
# noise, which is one, plus the squared misses of all its coefficients.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import boot_error, coef, confint, cv, lm, rnorm, set_seed

slopes = 0.5 * (np.arange(20) < 4)


def new_fit(n=100):
    x = pd.DataFrame(rnorm(n * 20).reshape(n, 20)).add_prefix("x")
    return lm("y ~ .", x.assign(y=x @ slopes + rnorm(n)))


def true_error(fit):
    return 1 + ((coef(fit) - [0, *slopes]) ** 2).sum()


set_seed(1)
fit = new_fit()
result = cv(fit)
print(result)
print(f"\nThis fit's true error: {true_error(fit):.3f}")

# %% [markdown]
# ## Two intervals
#
# It is tempting to go two standard errors each way. But that standard error treats the ten folds as
# ten independent experiments, and they are not: each row is tested once and trains the other nine
# models. A sample that happens to be easy is easy in every fold, and their spread cannot show it.
#
# Nested cross-validation measures the miss directly. It sets a fold aside, cross-validates on the
# rest, and sees how far that estimate is from the error on the fold. It does so for every fold, in
# many shuffles. `confint` runs it.

# %%
naive = result.error + 1.96 * result.se * np.array([-1, 1])
intervals = pd.DataFrame([naive, confint(result)], ["naive", "nested"], ["lower", "upper"])
print(intervals.round(2))

# %% [markdown]
# The nested interval is the wider. One sample cannot tell us whether it needs to be.
#
# ## Which keeps its promise?
#
# A 95% interval should hold the truth in 95 samples of 100. Draw 150 samples and count. We also
# keep the bootstrap's estimates of the error, for the next section.


# %%
def one_sample():
    fit = new_fit()
    result, resampled = cv(fit), boot_error(fit, R=50)
    lower, upper = confint(result, repeats=50)
    return {
        "truth": true_error(fit),
        "naive lower": result.error - 1.96 * result.se,
        "naive upper": result.error + 1.96 * result.se,
        "nested lower": lower,
        "nested upper": upper,
        "training error": resampled.apparent,
        "10-fold": result.error,
        "leave-one-out bootstrap": resampled.oob,
        ".632+": resampled.e632plus,
    }


samples = pd.DataFrame([one_sample() for _ in range(150)])
_, axes = plt.subplots(2, sharex=True, sharey=True, figsize=(6.4, 5), layout="constrained")
record = {}
for kind, ax in zip(["naive", "nested"], axes):
    low, high = (samples[f"{kind} {end}"] - samples.truth for end in ("lower", "upper"))
    holds = (low <= 0) & (high >= 0)
    record[kind] = {"covers, %": 100 * holds.mean(), "mean width": (high - low).mean()}
    places = samples["10-fold"].rank()
    ax.vlines(places[holds], low[holds], high[holds], "silver", label="Holds the truth")
    ax.vlines(places[~holds], low[~holds], high[~holds], "C3", label="Misses it")
    ax.axhline(0, color="black", lw=1)
    ax.set(title=f"The {kind} interval", ylabel="Limits less the truth")

coverage = pd.DataFrame(record).T
print(coverage.round(2))
axes[0].legend(loc="upper left")
axes[1].set_xlabel("Samples, in order of their cross-validated error")
plt.show()  # The naive interval misses far more often than the nested one

# %% [markdown]
# The naive interval misses several times as often as it promises. The nested one is close to its
# promise, and pays for that in width. That width is the honest answer: 100 rows do not say much
# about the error of a model with 21 coefficients.
#
# ## Would the bootstrap do better?
#
# `boot_error` fits the model to resamples, and scores each row by the fits that did not draw it.
# That is the *leave-one-out bootstrap*. A resample holds only about 63% of the rows, so it is too
# gloomy, while the training error is too hopeful. The $.632+$ estimate is a weighted mean of the
# two, which leans to the gloomy one as the model overfits.

# %%
estimates = samples[["training error", "10-fold", "leave-one-out bootstrap", ".632+"]]
misses = estimates.sub(samples.truth, axis=0)
accuracy = pd.DataFrame(
    {
        "bias": misses.mean(),
        "root mean squared miss": np.sqrt((misses**2).mean()),
        "correlation with the truth": estimates.corrwith(samples.truth),
    }
)
print(accuracy.round(2))

# %% [markdown]
# The two ingredients are far off, in opposite directions. Their mixture is about as accurate as
# cross-validation, and it comes with no interval.
#
# The last column is the surprise. No estimate knows whether *this* fit was a lucky one: all are
# nearly uncorrelated with its true error. They estimate how well the recipe does on average, with
# samples of this size. The nested interval holds the fit's own error by being wide enough for both.
#
# ## Exercises
#
# 1. Give `new_fit` 1,000 rows. Is the naive interval still too short?
# 2. Does `cv(fit, repeats=20)` repair it? Decide before you try.
# 3. Count the naive misses on each side of the truth. Why are they unequal?
# 4. Run `confint(result)` with five seeds, and then with `repeats=5`. How far do the limits move?
