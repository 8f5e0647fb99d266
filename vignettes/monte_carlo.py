# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A Monte Carlo study
#
# **Does a 5% t test reject a true hypothesis 5% of the time?** It does if the errors are normal.
# Incomes, prices and durations are skewed, and no formula says what happens then. So we make up a
# world in which the hypothesis is true, draw many samples from it, and count. R gives every number
# on this page under the same seeds.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import boot, replicate, rexp, rlnorm, rnorm, set_seed

# %% [markdown]
# ## The size of the t test
#
# Our model is the simplest regression, $y = \mu + e$, and the hypothesis $\mu = 0$ is true. Each
# kind of error has mean zero. With 20 rows the test rejects when $|t| > 2.093$, which should happen
# in $2.5\%$ of samples on each side. `replicate` calls a function many times and collects what it
# returns. In R, the exponential row comes from
# `set.seed(1); replicate(10000, t.test(rexp(20) - 1)$statistic)`.

# %%
errors = {
    "normal": rnorm,
    "exponential": lambda n: rexp(n) - 1,
    "lognormal": lambda n: rlnorm(n) - np.exp(0.5),
}


def t_value(y):
    return y.mean() / (y.std(ddof=1) / np.sqrt(len(y)))


def simulated_t(draw, n):
    set_seed(1)
    return replicate(10_000, lambda: t_value(draw(n)))


def rejections(too_low, too_high):
    shares = {"too low": too_low, "too high": too_high, "size": too_low | too_high}
    return {side: 100 * rejects.mean() for side, rejects in shares.items()}


t = {name: simulated_t(draw, 20) for name, draw in errors.items()}
sizes = pd.DataFrame({name: rejections(v < -2.093, v > 2.093) for name, v in t.items()}).T
print("\nPer cent of samples in which the t test rejects")
print(sizes.round(2))

# %% [markdown]
# A share near $5\%$ from 10,000 samples has a standard error of $\sqrt{5 \times 95 / 10000}$, about
# a fifth of a point. The normal row is within chance of its promise. The others are far outside it,
# and nearly all their rejections are on one side.
#
# ## Why the left side?
#
# The errors have a long *right* tail, yet the t values have a long *left* one.

# %%
fig, ax = plt.subplots()
for name in ("normal", "lognormal"):
    ax.hist(t[name], np.linspace(-8, 4, 61), density=True, histtype="step", label=f"{name} errors")

ax.axvline(-2.093, color="grey", linestyle=":", label="critical values")
ax.axvline(2.093, color="grey", linestyle=":")
ax.set(xlabel="t value", ylabel="Density", title="The t statistic when the hypothesis is true")
ax.legend()
plt.show()  # The t statistic has a long left tail under lognormal errors

# %% [markdown]
# A sample that misses the rare large errors has both a low mean and a small standard deviation, so
# its t value is very negative. One that catches them has a high mean, but a large standard
# deviation too.
#
# ## What the bootstrap repairs
#
# The bootstrap takes its critical values from the sample rather than from a table. In a resample
# the true mean is the sample's, so we centre the data first, and collect the t values of 199
# resamples. We reject if our own t value is below the fifth lowest or above the fifth highest.
# For contrast, the percentile test resamples the plain mean, and rejects if zero lies outside the
# same two ranks.


# %%
def mean_and_t(y, i):
    return y[i].mean(), y[i].mean() / (y[i].std(ddof=1) / np.sqrt(20))


def three_tests(draw):
    y = draw(20)
    means, pivots = np.sort(boot(y - y.mean(), mean_and_t, R=199).t, axis=0).T
    means, own = means + y.mean(), t_value(y)
    too_low = [own < -2.093, means[-5] < 0, own < pivots[4]]
    too_high = [own > 2.093, means[4] > 0, own > pivots[-5]]
    return too_low + too_high


def sizes_of_tests(draw):
    set_seed(2)
    rejects = replicate(2000, lambda: three_tests(draw)) == 1
    tests = ["t table", "percentile", "bootstrap t"]
    table = {test: rejections(rejects[:, k], rejects[:, k + 3]) for k, test in enumerate(tests)}
    return pd.DataFrame(table).T


repaired = pd.concat({name: sizes_of_tests(errors[name]) for name in ("exponential", "lognormal")})
print("\nPer cent of samples in which each test rejects")
print(repaired.round(2))

# %% [markdown]
# Resampling the mean repairs nothing: the percentile test is worse than the table. Resampling the
# *t value* works, because the resamples show the same link between mean and standard deviation that
# misleads the table. With exponential errors the size is about right. With lognormal errors it is
# closer but still too large: a sample of 20 that lacks the tail cannot show it to the bootstrap.
#
# ## Exercises
#
# 1. Repeat the first study with 100 rows (critical value 1.984) and with 1,000 (1.962). How many
#    rows does the lognormal case need?
# 2. Use errors with heavy but symmetric tails, `rt(n, 3)`. Does the t test reject too often?
# 3. Test a slope instead, with `summary(lm("y ~ x", {"x": x, "y": y}))`. Does the skewness of the
#    errors matter when `x` is symmetric? When it is skewed, and the errors grow with it?
# 4. Add 0.5 to each sample and compare the tests' power. Why is that unfair unless sizes are equal?
