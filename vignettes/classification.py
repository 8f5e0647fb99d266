# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Classification: scoring probabilities and scoring decisions
#
# **Which model best predicts who will default on a credit card?** That depends on what "best"
# means.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import compare, cv, glm, knn, lda, load_data

Default = load_data("Default")
print("\nDid the customer default?")
print(Default.default.value_counts().to_string(header=False))

# %% [markdown]
# ## Two scores
#
# A logit gives each customer a probability $p$ of default. With $y = 1$ for a default and 0
# otherwise, we can score held-out customers in two ways.
#
# - The **error rate** turns $p$ into a verdict, "Yes" if $p > 1/2$, and counts the wrong verdicts.
# - The **Brier score** is the mean of $(y - p)^2$. It judges the probability itself, and its
#   expectation is least when $p$ is the true probability.
#
# R's `cv.glm` reports the Brier score unless told otherwise, and it is often mistaken for an error
# rate. `cv` prints both. Defaults are rare, so `strata` spreads them evenly over the folds.

# %%
logit = glm("default ~ balance + student", Default, family="binomial")
held_out = cv(logit, K=10, strata="default", seed=1)
print(held_out)

# %% [markdown]
# An error rate under 3% sounds excellent, until we see what knowing nothing achieves.

# %%
folds = held_out.folds


def scores(models):
    """Both scores, in per cent, on the same folds for every model."""
    results = {name: cv(fit, folds=folds, cost="brier") for name, fit in models.items()}
    rows = {name: {"Brier": r.error, "error rate": r.error_rate} for name, r in results.items()}
    return 100 * pd.DataFrame(rows).T


terms = ["1", "student", "I(balance > 1500)", "balance", "balance + student"]
logits = scores({t: glm(f"default ~ {t}", Default, family="binomial") for t in terms})
print("\nFive logits, scores times 100")
print(logits.round(3))

# %% [markdown]
# The model with only an intercept says "No" to everyone, and is wrong for just 3.33% of them. The
# third model knows whether the balance is high, which is valuable, and its Brier score says so.
# Yet its error rate is exactly the same, because even a high balance leaves the probability below
# one half. The error rate is blind to any improvement that does not cross the threshold.
#
# ## A decision needs a threshold
#
# One half is the right threshold only if both mistakes cost the same. In these tables a row is
# the predicted class, and a column the actual one.

# %%
print("\nCustomers, at a threshold of 0.5")
print(held_out.confusion)
print("\nAt a threshold of 0.2")
print(held_out.confusion(threshold=0.2))

# %% [markdown]
# At one half we miss about two thirds of the defaulters. The lower threshold catches more than
# half, and makes more mistakes in all. If a missed default costs four times as much as a false
# alarm, that is a good trade: flagging is cheaper whenever $4p > 1 - p$, that is, when $p > 1/5$.
# Any such loss can be the `cost`.


# %%
def loss(threshold):
    return lambda y, p: np.mean(np.where(p > threshold, 1 - y, 4 * y))


thresholds = pd.Index([0.05, 0.1, 0.2, 0.3, 0.5, 0.7], name="threshold")
losses = pd.Series([cv(logit, folds=folds, cost=loss(t)).error for t in thresholds], thresholds)
print("\nLoss per 100 customers, by threshold")
print((100 * losses).round(2).to_string())

# %% [markdown]
# The loss is nearly flat from 0.2 to 0.3, and clearly higher at 0.5.
#
# ## Logit, discriminant analysis or nearest neighbours?
#
# Linear discriminant analysis (LDA) has the logit's linear log-odds, but estimates them by
# assuming normal predictors in each class. $K$-nearest neighbours (KNN) assumes no shape: its
# probability is the share of defaulters among the $K$ most similar customers. Similarity depends on
# units, so we `scale` the predictors; the means and standard deviations come from each training
# fold alone.

# %%
formula = "default ~ scale(balance) + scale(income)"
models = {
    "logit": glm(formula, Default, family="binomial"),
    "LDA": lda(formula, Default),
}
for k in (1, 5, 25, 100):
    models[f"KNN {k}"] = knn(formula, Default, k=k)

contest = compare(models, folds=folds, cost="brier", seed=1)
table = 100 * contest.table[["train", "cv", "diff", "diff_se"]]
table["error rate"] = [100 * result.error_rate for result in contest.results.values()]
print("\nBrier scores and the held-out error rate, all times 100")
print(table.round(2))

# %%
contest.plot()
plt.show()  # Held-out and training Brier scores of the six classifiers

# %% [markdown]
# With one neighbour the training score is perfect, since each customer is their own nearest
# neighbour, and the held-out score is worse than knowing nothing. More neighbours help, but no KNN
# beats the logit. `diff` is each model's distance from the best, and `diff_se` its standard error
# from the paired folds. LDA is close behind. When the log-odds really are near linear, flexibility
# has nothing to find.
#
# Choose among models by a score of their probabilities. Then choose the threshold from the costs.
#
# ## Exercises
#
# 1. Repeat the comparison with `cost="auc"` and with `cost="log_loss"`. Why does log loss punish
#    KNN so hard?
# 2. Remove `scale` from the formula. Which models change, and why?
# 3. Add `qda` and `naiveBayes` to the contest.
# 4. In `Weekly`, does any model of `Direction ~ Lag1 + Lag2` beat `Direction ~ 1`?
