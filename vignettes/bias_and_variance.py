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

from formulacv import cv, predict, rnorm, runif, set_seed, smooth_spline

truths = {
    "A wave": lambda x: 2 * np.sin(2 * x),
    "Nearly a line": lambda x: x + 0.1 * x**2,
    "Many turns": lambda x: 3 * np.sin(5 * x),
}


def simulate(truth, n=100):
    x = runif(n, -2, 2)
    return x, truth(x) + rnorm(n)


# %% [markdown]
# ## Three curves
#
# We fit smoothing splines, whose flexibility is a single number: 2 degrees of freedom give a
# straight line, and more allow more bends. The true test error of a fit is the noise variance plus
# its mean squared distance from the true curve, which a fine grid gives us. Beside it stand two
# estimates from the 100 rows alone. A marker shows where each is lowest.

# %%
grid = np.linspace(-2, 2, 801)[1::2]
flexibilities = [2, 3, 4, 5, 6, 8, 10, 13, 17, 22, 30]


def true_and_tenfold(truth, x, y):
    fits = smooth_spline(x, y, df=flexibilities)
    true = 1 + (predict(fits, grid).sub(truth(grid), axis=0) ** 2).mean()
    # The rows are in random order, so one seed serves for every sample's folds.
    return pd.DataFrame({"true": true, "10-fold": cv(fits, K=10, seed=1).error})


set_seed(1)
curves = {}
for title, truth in truths.items():
    x, y = simulate(truth)
    curves[title] = true_and_tenfold(truth, x, y)
    curves[title]["leave-one-out"] = cv(smooth_spline(x, y, df=flexibilities), K="loo").error

_, axes = plt.subplots(1, 3, figsize=(9, 4), layout="constrained")
for ax, (title, errors) in zip(axes, curves.items()):
    for name, style in [("true", "ko-"), ("leave-one-out", "C0s--"), ("10-fold", "C1^:")]:
        least = errors[name].argmin()
        ax.plot(errors[name], style, markevery=[least], mfc="none", ms=9, label=name)
    ax.set(title=title, xlabel="Degrees of freedom", xscale="log", ylim=(0, None))
    ax.set_xticks([2, 5, 10, 20], ["2", "5", "10", "20"])
    ax.minorticks_off()

axes[0].set_ylabel("Mean squared error")
axes[0].legend()
plt.show()  # True and estimated test error of smoothing splines, for three true curves
print("\nDegrees of freedom with the least error")
print(pd.DataFrame({title: errors.idxmin() for title, errors in curves.items()}))

# %% [markdown]
# Leave-one-out and ten-fold track each other closely, but together they can run above the truth
# or below it. A sample that happens to be noisy lifts the whole curve. Its *shape* is more
# dependable than its height: both estimates want few degrees of freedom for the near line, and
# many for the curve with many turns.
#
# ## Bias and variance
#
# Now draw 200 samples from the wave, and fix the degrees of freedom at 8. How far is each estimate
# from the true error of the spline fitted to that sample? For leave-one-out we read `cv_crit`,
# which holds the penalty fixed and so needs only the one fit's leverages.

# %%
wave = truths["A wave"]
samples = [simulate(wave) for _ in range(200)]
studies = [true_and_tenfold(wave, x, y) for x, y in samples]
eights = [smooth_spline(x, y, df=8, cv=True) for x, y in samples]

true = pd.Series([errors["true"][8] for errors in studies])
estimates = pd.DataFrame(
    {
        "leave-one-out": [fit.cv_crit for fit in eights],
        "10-fold": [errors["10-fold"][8] for errors in studies],
        "2-fold": [cv(fit, K=2, seed=1).error for fit in eights],
    }
)
misses = estimates.sub(true, axis=0)
accuracy = pd.DataFrame(
    {
        "bias": misses.mean(),
        "its simulation SE": misses.sem(),
        "SD of the estimate": estimates.std(),
        "correlation with true": estimates.corrwith(true),
    }
)
print("\nEstimates of the test error at 8 degrees of freedom, over 200 samples")
print(accuracy.round(3))

# %% [markdown]
# **Bias.** Each fold's model trains on fewer rows than the final one, so cross-validation is
# pessimistic. With two folds, half the rows are missing and the bias is plain. With ten folds, or
# one row left out, it is too small to detect even in 200 samples.
#
# **Variance.** It is often said that leave-one-out pays for its low bias with high variance. That
# can happen with unstable methods, but not here: with a smoothing spline it varies about as much
# as ten-fold. For both, the standard deviation dwarfs the bias.
#
# **Correlation.** The estimates barely correlate with the true error. Cross-validation estimates
# how well the *method* does on samples of this size, not how lucky this particular fit was.
#
# ## The minimiser matters more than the minimum
#
# If the height is so noisy, why does cross-validation work? Because the noise is mostly shared by
# all the splines, and cancels when we compare them. For each sample, let ten-fold choose a spline,
# and ask two questions. How wrong is the error it reports? And how much worse is its choice
# than the truly best one?


# %%
def verdict(errors):
    chosen = errors["10-fold"].idxmin()
    return {
        "df": chosen,
        "reported less true": errors["10-fold"][chosen] - errors["true"][chosen],
        "chosen less best": errors["true"][chosen] - errors["true"].min(),
    }


verdicts = pd.DataFrame(map(verdict, studies))
gaps = verdicts.drop(columns="df")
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
# The reported minimum typically misses by several times what the choice costs. It also leans lower
# than ten-fold does for one fixed spline, since the least of eleven noisy numbers is partly a lucky
# one. So use the curve to choose, and distrust its lowest value as a forecast. Here the optimism is
# slight, because neighbouring splines are so alike. [Cross-validation done wrong](done_wrong.md)
# shows how large it can grow, and the cure.
#
# ## Exercises
#
# 1. Count the choices with `verdicts.df.value_counts()`. Which costs more, a step too few or a
#    step too many?
# 2. Repeat the study with 40 rows, and with 400. How do the bias and the standard deviation change?
# 3. Add `cv(fit, K=2, seed=1).delta[1]`, the bias-adjusted estimate, to `estimates`. How much of
#    the bias does it remove?
# 4. Repeat the study on the near line. How often does cross-validation choose more than 4 degrees
#    of freedom, and what does that cost?
