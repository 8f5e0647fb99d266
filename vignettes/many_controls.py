# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A treatment effect with many controls
#
# **Can the lasso choose the controls for a regression?** We want the effect of training on wages,
# and have 300 workers with 50 possible controls. The data are simulated, so we know that the effect
# is exactly one. Three of the controls matter. They do much to decide who trains, and have a small
# effect of their own on wages.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import boot_fit, coef, confint, cv_glmnet, dml, lm, rnorm, set_seed


def new_workers(n=300, p=50):
    controls = pd.DataFrame(rnorm(n * p).reshape(n, p)).add_prefix("x")
    background = controls.x0 + controls.x1 + controls.x2
    training = background + rnorm(n)
    return controls.assign(training=training, wage=training + 0.2 * background + rnorm(n))


set_seed(1)
workers = new_workers()
print(confint(lm("wage ~ training", workers), "training").round(2))

# %% [markdown]
# With no controls the interval lies above one, since training takes the credit for background.
#
# ## The lasso, used naively
#
# The obvious plan is to let the lasso pick the controls, with no penalty on training, and then to
# run least squares on what it keeps.


# %%
def lasso_of_wages(data):
    unpenalised = [1] * (data.shape[1] - 2) + [0]
    return cv_glmnet("wage ~ .", data, penalty_factor=unpenalised, nfolds=5, nlambda=20)


def after_the_lasso(data):
    slopes = coef(lasso_of_wages(data)).iloc[1:]
    return lm("wage ~ " + " + ".join(slopes.index[slopes != 0]), data)


naive = after_the_lasso(workers)
print(naive.formula)
print(confint(naive, "training").round(2))
kept = boot_fit(lasso_of_wages(workers), R=50).selected[["x0", "x1", "x2"]]
print("\nShare of resamples in which the lasso keeps each true control")
print(kept.to_string())

# %% [markdown]
# At its default penalty the lasso keeps no control at all, and resamples show that this is no
# accident. It is only doing its job. It is asked to *predict* wages, and once training is in the
# model the controls add little, because training stands in for them. That is just why leaving them
# out biases its coefficient.
#
# ## Cross-fitting
#
# Use the lasso twice, and only to predict: wages from the controls, and training from the controls.
# What is left of training is variation that background does not explain. The effect is the slope of
# what is left of wages on that. A control that one model misses now does harm only so far as the
# other misses it too. `dml` makes each prediction out of fold, tuning included, so that neither
# model's overfitting reaches the slope. It takes the penalty with the least error, `lambda_min`.


# %%
def cross_fitted(data):
    options = {"nfolds": 5, "nlambda": 20}
    wages = cv_glmnet("wage ~ . - training", data, **options)
    return dml(wages, cv_glmnet("training ~ . - wage", data, **options))


effect = cross_fitted(workers)
print(effect)
print(confint(effect).round(2))

# %% [markdown]
# This interval holds the truth. It is also wider, since it uses only the part of training that is
# as good as random.
#
# ## Was that luck?
#
# Repeat the study on 60 new samples. Least squares on all 50 controls is still possible here, so it
# joins the contest.


# %%
def one_study():
    data = new_workers()
    fits = {
        "lasso, then lm": after_the_lasso(data),
        "cross-fitting": cross_fitted(data),
        "all controls": lm("wage ~ .", data),
    }
    rows = [(name, *confint(fit).loc["training"]) for name, fit in fits.items()]
    return pd.DataFrame(rows, columns=["method", "lower", "upper"])


studies = pd.concat([one_study() for _ in range(60)])
studies["estimate"] = (studies.lower + studies.upper) / 2
studies["width"] = studies.upper - studies.lower
studies["covers, %"] = 100 * ((studies.lower <= 1) & (studies.upper >= 1))
methods = studies.groupby("method", sort=False)
record = methods[["estimate", "width", "covers, %"]].mean()
print(record.round(2))

_, axes = plt.subplots(3, sharex=True, sharey=True, figsize=(6.4, 4.6), layout="constrained")
for (name, estimates), ax in zip(methods["estimate"], axes):
    ax.hist(estimates, np.arange(0.75, 1.3, 0.02))
    ax.axvline(1, color="black", ls="--")
    ax.set(title=name, ylabel="Samples")

axes[2].set_xlabel("Estimated effect; the truth is dashed")
plt.show()  # Only the naive lasso's estimates are centred away from the truth

# %% [markdown]
# The naive lasso is precise and wrong: its intervals are the shortest, and not one holds the
# truth. Cross-fitting is centred near one and covers about as often as it should. So does least
# squares on everything, which is the simpler choice while the rows far outnumber the controls.
# Cross-fitting is for when they do not, or when the controls act through curves of unknown shape.
#
# No method here can adjust for a confounder that is not in the data.
#
# ## Exercises
#
# 1. Try `new_workers(p=400)`. Which of the three methods still give an answer?
# 2. Let the naive lasso keep more, with `s="lambda_min"`. How much of its bias goes?
# 3. Drop `x0` from the data. What does cross-fitting estimate now, and does anything warn you?
# 4. Run `cross_fitted(workers)` five times. Then give `dml` the argument `repeats=9`, and compare.
