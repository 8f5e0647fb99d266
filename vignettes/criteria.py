# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Cp, AIC, BIC and adjusted R² against cross-validation
#
# **Can a formula do the work of cross-validation?** Training error is too low by an amount that
# grows with the number of coefficients. Each classical criterion adds a charge for them, and needs
# only one fit. With $n$ rows, $d$ predictors and residual sum of squares RSS:
#
# | Criterion | Formula | Best | A predictor gets in if, roughly |
# |:--|:--|:--|:--|
# | Adjusted R² | $1 - \frac{\mathrm{RSS}/(n-d-1)}{\mathrm{TSS}/(n-1)}$ | highest | $t^2 > 1$ |
# | Cp | $(\mathrm{RSS} + 2 d s^2)/n$ | lowest | $t^2 > 2$ |
# | AIC | $n \log(\mathrm{RSS}/n) + 2d$ | lowest | $t^2 > 2$ |
# | BIC | $n \log(\mathrm{RSS}/n) + d \log n$ | lowest | $t^2 > \log n$ |
#
# Here $s^2$ estimates the noise variance from the largest model, TSS is the total sum of squares,
# and $t$ is the predictor's t statistic. R's AIC and BIC add constants, which change no ranking.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import coef, compare, lm, load_data, rnorm, set_seed

# %% [markdown]
# ## Five judges, one list of models
#
# What explains credit card balances? We add predictors one at a time, in a fixed order. In the
# figure, a ring marks each criterion's choice.

# %%
Credit = load_data("Credit")


def nested(response, predictors):
    sizes = range(1, len(predictors) + 1)
    return {d: f"{response} ~ {' + '.join(predictors[:d])}" for d in sizes}


order = ["Limit", "Income", "Student", "Cards", "Rating", "Age", "Gender", "Married", "Education"]
credit = compare(nested("Balance", order), Credit, K="loo")
print(credit)

# %%
larger = credit.table.loc[4:].rename_axis("Predictors")
titles = {"cv": "Leave-one-out", "cp": "Cp", "bic": "BIC", "adjr2": "Adjusted R²"}
_, axes = plt.subplots(1, 4, figsize=(9.5, 2.8), layout="constrained")
for ax, (name, title) in zip(axes, titles.items()):
    best = credit.choices[name]
    ax.plot(larger[name], "o-", ms=4)
    ax.plot(best, larger[name][best], "ko", ms=11, mfc="none")
    ax.set(title=title, xlabel="Predictors", xticks=larger.index)

plt.show()  # Four criteria from four predictors on, with a ring round each one's choice

# %% [markdown]
# The choices follow the last column of our table. BIC, with the heaviest charge, stops first.
# Adjusted R², with the lightest, stops last. Cp, AIC and leave-one-out agree, in between. Notice
# too how little is at stake: from four predictors on, the cross-validated errors differ by less
# than 2%.
#
# ## When AIC and Cp agree
#
# If the noise variance were known to be $s^2$, a normal model's AIC would be
# $\mathrm{RSS}/s^2 + 2d$ plus a constant. That is Cp times $n/s^2$, so the two would *always* rank
# models alike. R's AIC instead estimates the variance afresh in each model, which brings in the
# logarithm. The two then agree closely among models whose $\mathrm{RSS}/n$ is near $s^2$.

# %%
table = credit.table
largest = len(order)
s2 = table.train[largest] * 400 / (400 - largest - 1)
scaled = pd.DataFrame({"Cp times n / s²": table.cp * 400 / s2, "AIC": table.aic})
excess = scaled - scaled.min()
print("\nEach criterion's excess over its minimum")
print(excess.rename_axis("predictors").round(2))

# %% [markdown]
# They part for the poor models, which nobody would choose, and nearly coincide among the good
# ones. They can disagree about the winner when $d$ is a large share of $n$, as we see next.
#
# ## Which should you prefer?
#
# Simulate, so that we know the answer. There are twelve independent standard normal predictors and
# noise of variance 1. In the *sparse* world three predictors matter and the rest do nothing. In the
# *tapering* world all of them matter, each less than the one before. For a fit with coefficients
# $b$, the true test error is then $1 + \sum_j (b_j - \beta_j)^2$, intercept included.

# %%
names = [f"x{j}" for j in range(1, 13)]
models = nested("y", names)
worlds = {"sparse": np.repeat([1.0, 0.0], [3, 9]), "tapering": 1 / np.arange(1, 13)}
judges = ["adjr2", "aic", "cp", "cv", "bic"]


def trial(beta, n):
    x = pd.DataFrame(rnorm(n * 12).reshape(n, 12), columns=names)
    data = x.assign(y=x @ beta + rnorm(n))
    choices = compare(models, data, K="loo").choices[judges]
    for judge, size in choices.items():
        b = coef(lm(models[size], data)).reindex(["(Intercept)", *names], fill_value=0)
        yield judge, size, 1 + np.sum((b - [0, *beta]) ** 2)


set_seed(1)
cases = [("sparse", 20), ("sparse", 200), ("tapering", 200)]
trials = pd.DataFrame(
    [
        (f"{world}, n = {n}", *outcome)
        for world, n in cases
        for _ in range(100)
        for outcome in trial(worlds[world], n)
    ],
    columns=["world", "judge", "size", "error"],
)
means = trials.groupby(["world", "judge"]).mean().unstack()
sizes, errors = means["size"][judges], means["error"][judges]
print("\nMean number of predictors chosen, in 100 samples")
print(sizes.round(1))
print("\nMean true test error of the chosen model")
print(errors.round(3))

# %% [markdown]
# - **Few real effects, plenty of rows:** BIC finds the three almost every time, and predicts best.
#   AIC, Cp and leave-one-out keep admitting a useless predictor now and then, however large $n$ is.
# - **Many small effects:** BIC drops too many of them, and predicts worst.
# - **Few rows:** AIC overfits badly, because $\log \mathrm{RSS}$ plunges as a model nears a perfect
#   fit. Cp, with its one fixed $s^2$, and leave-one-out are safer.
# - **Adjusted R²** keeps the most predictors throughout, which pays only when they all matter.
#
# So prefer BIC to identify a short true model, and AIC or Cp to predict when $n$ is much larger
# than $d$. Prefer cross-validation when their assumptions fail: when the error variance is not
# constant, when your loss is not squared error or a likelihood, or when there is no $d$ to count,
# as for nearest neighbours. Above all, $d$ understates the flexibility of a model that was
# [found by searching](done_wrong.md).
#
# ## Exercises
#
# 1. Compute Cp and BIC for the four-predictor `Credit` model from `lm(...).deviance`. What constant
#    does R add to our BIC?
# 2. Show that adding one predictor raises adjusted R² exactly when its $t^2$ exceeds 1.
# 3. Run the sparse world with 2,000 rows. How often does each judge choose exactly three?
# 4. The corrected AIC adds $2k(k+1)/(n-k-1)$, with $k = d + 2$. Does it rescue AIC at 20 rows?
