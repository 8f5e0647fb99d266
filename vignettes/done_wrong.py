# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Cross-validation done wrong
#
# **Can cross-validation find a signal in pure noise?** Yes, if it is applied to only the last step
# of an analysis. Take 100 firms, half of which failed, and 5,000 indicators that are nothing but
# random numbers. No rule can classify new firms with an error rate other than 50%.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import cv, glm, predict, rnorm, screen, set_seed


def noise(n=100, p=5000):
    indicators = pd.DataFrame(rnorm(n * p).reshape(n, p)).add_prefix("x")
    return indicators.assign(failed=np.arange(n) % 2)


set_seed(1)
firms = noise()

# %% [markdown]
# ## The wrong way
#
# A logit cannot take 5,000 predictors, so we keep the five most correlated with failure. Then,
# being careful people, we cross-validate the logit on those five.

# %%
screened = screen("failed ~ .", firms, keep=5, family="binomial")
shortlist = "failed ~ " + " + ".join(screened.selected)

wrong = cv(glm(shortlist, firms, family="binomial"), K=5, strata="failed", seed=1)
print(wrong)

# %% [markdown]
# The error rate is far below one half. We appear to have made a discovery.
#
# But among 5,000 random columns some will match these 100 outcomes by chance, and we picked them
# by looking at *all* the outcomes. When a fold is held out, its outcomes have already helped to
# choose the predictors. It is not new data.
#
# ## The right way
#
# Screening is part of fitting, so it belongs inside each fold. A formulacv model remembers its
# whole recipe: pass `cv` the screened model itself, and it screens again on each training fold.

# %%
right = cv(screened, K=5, strata="failed", seed=1)
print(right)

# %% [markdown]
# Now the error rate is no better than a coin's. The Brier score is even worse than the $1/4$ earned
# by always answering "one half", because the model is confident as well as ignorant. A thousand new
# firms confirm which estimate to believe.

# %%
new = noise(n=1000)
rates = {
    "screened once, then cross-validated": wrong.error_rate,
    "screened inside each fold": right.error_rate,
    "on 1,000 new firms": np.mean(predict(screened, new, type="class") != new.failed),
}
print("\nError rates")
print(pd.Series(rates).round(2).to_string())

# %% [markdown]
# There is a warning sign that needs no new data. A real signal would be found again in most
# training folds, but these shortlists have little in common.

# %%
shortlists = [
    screen("failed ~ .", firms[right.folds != fold], keep=5, family="binomial").selected
    for fold in range(5)
]
times = pd.Series(np.concatenate(shortlists)).value_counts()
tally = times.value_counts().sort_index().rename_axis("folds that chose it")
print("\nHow often an indicator made a training fold's shortlist")
print(tally.to_frame("indicators"))

# %% [markdown]
# ## The wider the search, the worse the lie
#
# Repeat the experiment on fresh noise, with more and more indicators to choose five from.


# %%
def both_ways(p):
    data = noise(p=p)
    recipe = screen("failed ~ .", data, keep=5, family="binomial")
    final_step = glm("failed ~ .", data[["failed", *recipe.selected]], family="binomial")
    return [cv(fit, K=5, strata="failed", seed=1).error_rate for fit in (final_step, recipe)]


widths = pd.Index([5, 50, 500, 5000], name="indicators")
means = [np.mean([both_ways(p) for _ in range(10)], axis=0) for p in widths]
searches = pd.DataFrame(means, widths, ["wrong way", "right way"])
print("\nCross-validated error rate, averaged over ten data sets")
print(searches.round(2))

_, ax = plt.subplots(figsize=(6.4, 3.6), layout="constrained")
ax.axhline(0.5, color="grey", lw=1, label="Truth")
ax.semilogx(searches["right way"], "o-", label="Screened inside each fold")
ax.semilogx(searches["wrong way"], "s--", label="Screened once")
ax.set(xlabel="Indicators searched", ylabel="Error rate", ylim=(0, 0.65))
ax.set_xticks(widths, widths)
ax.legend()
plt.show()  # Only the leaky estimate improves as more noise is searched

# %% [markdown]
# With five indicators there is nothing to choose, and the two agree. After that the wrong way
# improves steadily, on data that never hold any signal.
#
# ## The rule
#
# Whatever is learned from the data must be learned again in each training fold.
#
# | Step | This leaks | This does not |
# |:--|:--|:--|
# | Screening | `cv(glm(shortlist, ...))` | `cv(screen(...))` |
# | Stepwise search | `cv(lm(step(fit).formula, data))` | `cv(step(fit))` |
# | Best subsets | `cv` of the winning formula | `cv(regsubsets(...))` |
# | Tuning a penalty | the least `cvm` of `cv_glmnet` | `cv(cv_glmnet(...))` |
# | Scaling, spline knots | columns computed beforehand | `scale(x)`, `ns(x, 4)` in the formula |
#
# Steps that look at the response do the most harm. And no software can repeat the choices you made
# by eye. If you explored the data first, keep a test set that you never looked at.
#
# ## Exercises
#
# 1. Plant a signal with `firms["x0"] += 3 * firms.failed`. Does the right way detect it? Is the
#    wrong way still too hopeful?
# 2. Does leave-one-out cure the wrong way? Decide before you try it.
# 3. Look at `summary(screened)`. Why can its p-values not be believed?
# 4. With 100 rows and 40 noise predictors, compare the two entries for stepwise search above.
