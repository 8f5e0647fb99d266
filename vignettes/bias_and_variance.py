# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Bias and variance of cross-validation
#
# **How close is a cross-validated error to the truth, and does it need to be close?** With real
# data we never learn the true test error. So we simulate: a known curve, plus noise of variance 1
# that no model can predict.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import cv, lm, predict, rnorm, runif, set_seed


def truth(x):
    return 2 * np.sin(2 * x)


def simulate(n):
    x = runif(n, -2, 2)
    return pd.DataFrame({"x": x, "y": truth(x) + rnorm(n)})


# %% [markdown]
# The true test error of a fit is the noise variance plus its mean squared distance from the true
# curve, which a fine grid gives us. For one sample of 100 rows, `study` sets that beside three
# estimates, for polynomials of degree 1 to 9.

# %%
grid = pd.DataFrame({"x": np.linspace(-2, 2, 801)[1::2]})


def study(data):
    rows = {}
    for degree in range(1, 10):
        fit = lm("y ~ poly(x, degree)", data)
        rows[degree] = {
            "true": 1 + np.mean((predict(fit, grid) - truth(grid.x)) ** 2),
            "leave-one-out": cv(fit, K="loo").error,
            # The rows are in random order, so one seed serves, and all degrees share their folds.
            "10-fold": cv(fit, K=10, seed=1).error,
            "2-fold": cv(fit, K=2, seed=1).error,
        }
    return pd.DataFrame(rows).T.rename_axis("degree")


set_seed(1)
studies = [study(simulate(100)) for _ in range(200)]

# %% [markdown]
# ## Three samples
#
# A marker shows where each curve is lowest.

# %%
_, axes = plt.subplots(1, 3, figsize=(9, 4.4), sharey=True, layout="constrained")
for number, (ax, errors) in enumerate(zip(axes, studies), 1):
    for name, style in [("true", "ko-"), ("leave-one-out", "C0s--"), ("10-fold", "C1^:")]:
        least = errors[name].argmin()
        ax.plot(errors[name], style, markevery=[least], mfc="none", ms=9, label=name)
    ax.set(title=f"Sample {number}", xlabel="Degree", xticks=errors.index)

axes[0].set_ylabel("Mean squared error")
axes[0].legend()
plt.show()  # True and estimated test error in three samples

# %% [markdown]
# Leave-one-out and ten-fold track each other closely, but together they can run above the truth
# or below it. A sample that happens to be noisy lifts the whole curve. Its *shape* is more
# dependable than its height.
#
# ## Bias and variance
#
# Now use all 200 samples, and fix the degree at 5. How far is each estimate from the true error of
# the model fitted to that sample?

# %%
quintic = pd.DataFrame([errors.loc[5] for errors in studies])
misses = quintic.drop(columns="true").sub(quintic["true"], axis=0)
accuracy = pd.DataFrame(
    {
        "bias": misses.mean(),
        "its simulation SE": misses.sem(),
        "SD of the estimate": quintic.drop(columns="true").std(),
        "correlation with true": quintic.corr()["true"].drop("true"),
    }
)
print("\nEstimates of the test error of degree 5, over 200 samples")
print(accuracy.round(3))

# %% [markdown]
# **Bias.** Each fold's model trains on fewer rows than the final one, so cross-validation is
# pessimistic. With two folds, half the rows are missing and the bias is plain. With ten folds, or
# one row left out, it is too small to detect even in 200 samples.
#
# **Variance.** It is often said that leave-one-out pays for its low bias with high variance. That
# can happen with unstable methods, but not here: with least squares it varies no more than
# ten-fold. For both, the standard deviation dwarfs the bias.
#
# **Correlation.** The estimates barely correlate with the true error. Cross-validation estimates
# how well the *method* does on samples of this size, not how lucky this particular fit was.
#
# ## The minimiser matters more than the minimum
#
# If the height is so noisy, why does cross-validation work? Because the noise is mostly shared by
# all the degrees, and cancels when we compare them. For each sample, let ten-fold choose a degree
# and ask two questions. How wrong is the error it reports? And how much worse is its choice than
# the truly best degree?


# %%
def verdict(errors):
    chosen = errors["10-fold"].idxmin()
    return {
        "degree": chosen,
        "reported less true": errors["10-fold"][chosen] - errors["true"][chosen],
        "chosen less best": errors["true"][chosen] - errors["true"].min(),
    }


verdicts = pd.DataFrame(map(verdict, studies))
gaps = verdicts.drop(columns="degree")
sizes = pd.DataFrame({"mean": gaps.mean(), "mean size": gaps.abs().mean()})
sizes["median size"] = gaps.abs().median()
print("\nTwo ways to be wrong, over 200 samples")
print(sizes.round(3))

_, axes = plt.subplots(1, 2, figsize=(8, 3.2), sharex=True, sharey=True, layout="constrained")
for ax, name, title in zip(axes, gaps, ["The minimum", "The minimiser"]):
    ax.hist(gaps[name].clip(-0.6, 0.6), bins=np.linspace(-0.6, 0.6, 25))
    ax.set(title=title, xlabel=f"Error: {name}")

axes[0].set_ylabel("Samples")
plt.show()  # The reported error is often far out, while the chosen model is nearly the best

# %% [markdown]
# The reported minimum typically misses by several times what the choice costs. It is also too low
# on average, although ten-fold is if anything pessimistic for any one degree: the least of nine
# noisy numbers is partly a lucky one. So use the curve to choose, and distrust its lowest value as
# a forecast. [Cross-validation done wrong](done_wrong.md) shows how large that optimism can grow,
# and the cure.
#
# ## Exercises
#
# 1. Count the chosen degrees with `verdicts.degree.value_counts()`. Why are odd degrees favoured?
# 2. Repeat the study with 40 rows, and with 400. How do the bias and the standard deviation change?
# 3. Add `cv(fit, K=2, seed=1).delta[1]`, the bias-adjusted estimate, to `study`. How much of the
#    bias does it remove?
# 4. Make `truth` a straight line. How often does cross-validation choose a higher degree, and what
#    does that cost?
