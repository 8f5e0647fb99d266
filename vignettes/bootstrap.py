# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The bootstrap
#
# **How much would an estimate change if we had drawn another sample?** We cannot go back to the
# population for more. The bootstrap lets the sample stand in for the population, and draws from
# that instead.

# %%
import warnings
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import boot, boot_array, boot_ci, jack_after_boot, load_data, rnorm, sample, set_seed

# %% [markdown]
# ## Three observations, by hand
#
# Our sample is 2, 4 and 9, with mean 5. A *resample* draws three values from it with replacement,
# so a value may come twice or not at all. Here are four.

# %%
tiny = np.array([2, 4, 9])
four = boot(tiny, np.mean, R=4, seed=1)
draws = pd.DataFrame(tiny[boot_array(four, indices=True)], columns=["first", "second", "third"])
print("\nFour resamples")
print(draws.assign(mean=four.t[:, 0]).round(2))

# %% [markdown]
# There are only $3^3 = 27$ equally likely resamples, so we can list them all. The standard
# deviation of their means *is* the bootstrap standard error. Drawing resamples at random merely
# approximates it, for samples too large to enumerate.

# %%
all_means = [np.mean(resample) for resample in product(tiny, repeat=3)]
by_hand = {
    "all 27 resamples": np.std(all_means),
    "10,000 random resamples": boot(tiny, np.mean, R=10_000, seed=1).se.iloc[0],
    "the textbook's s / √n": tiny.std(ddof=1) / np.sqrt(3),
}
print("\nStandard error of the mean")
print(pd.Series(by_hand).round(2).to_string())

# %% [markdown]
# The bootstrap falls short of the textbook by the factor $\sqrt{(n-1)/n}$, which matters with three
# observations and not with a hundred. More resamples reduce the noise of the simulation. They
# cannot make up for a small sample.
#
# ## Does it work? A portfolio weight
#
# The share of wealth in asset $X$ that minimises the variance of a portfolio of $X$ and $Y$ is
#
# $$\alpha = \frac{\sigma_Y^2 - \sigma_{XY}}{\sigma_X^2 + \sigma_Y^2 - 2\sigma_{XY}}.$$
#
# Let the variances be $1$ and $1.25$ and the covariance $0.5$, so that $\alpha = 0.6$. Since we
# made this population, we can do what no analyst can: draw 1,000 fresh samples of 100 returns.
# Compare those with 1,000 resamples of a single sample.


# %%
def returns(n):
    x = rnorm(n)
    return np.column_stack([x, 0.5 * x + rnorm(n)])  # Var(Y) = 0.25 + 1


def alpha(data):
    s = np.cov(data.T)
    return (s[1, 1] - s[0, 1]) / (s[0, 0] + s[1, 1] - 2 * s[0, 1])


set_seed(1)
ours = returns(100)
resampled = boot(ours, alpha, R=1000)
estimates = pd.DataFrame(
    {"fresh samples": [alpha(returns(100)) for _ in range(1000)], "resamples": resampled.t[:, 0]}
)
spread = pd.DataFrame({"source's α": [0.6, alpha(ours)], "mean": estimates.mean()})
print("\n1,000 estimates of α, each way")
print(spread.assign(SD=estimates.std()).round(3))

# %%
_, axes = plt.subplots(1, 2, figsize=(8, 3.2), sharex=True, sharey=True, layout="constrained")
for ax, name in zip(axes, estimates):
    ax.hist(estimates[name], bins=np.linspace(0.25, 0.95, 29), color="C0", alpha=0.6)
    ax.axvline(0.6, color="black", label="True α")
    ax.set(title=f"1,000 {name}", xlabel="Estimate of α")

axes[0].set_ylabel("Count")
axes[1].axvline(alpha(ours), color="black", ls="--", label="Our estimate")
axes[1].legend()
plt.show()  # Estimates from fresh samples, and from resamples of one sample

# %% [markdown]
# The two spreads are alike: one sample was enough to learn how much samples vary. The centres
# differ. Fresh samples scatter about the true $\alpha$, and resamples about our own estimate. The
# bootstrap measures an estimate's error; it does not move the estimate closer to the truth.
#
# ## From a standard error to an interval
#
# The quick 95% interval is the estimate ± 2 SE. `boot_ci` offers others:
#
# | Interval | Recipe |
# |:--|:--|
# | Normal | the estimate, less its bootstrap bias, ± $1.96$ SE |
# | Percentile | the middle 95% of the replicates |
# | Basic | the percentile interval, reflected about the estimate |
# | BCa | percentiles, shifted to allow for bias and skewness |
# | Studentized | a t interval, with quantiles from each replicate's own t statistic |


# %%
def intervals(b, **options):
    ci, estimate, se = boot_ci(b, **options), b.t0.iloc[0], b.se.iloc[0]
    limits = {
        "± 2 SE": (estimate - 2 * se, estimate + 2 * se),
        "normal": ci.normal,
        "percentile": ci.percent,
        "basic": ci.basic,
        "BCa": ci.bca,
        "studentized": ci.student,
    }
    found = {name: pair for name, pair in limits.items() if pair is not None}
    return pd.DataFrame(found, index=["lower", "upper"]).T


portfolio = intervals(resampled)
print("\n95% intervals for α")
print(portfolio.round(2))

# %% [markdown]
# The replicates of $\alpha$ are nearly normal, so all the intervals tell the same story and ± 2 SE
# will do. Now take a skewed case: the mean crime rate in 40 of Boston's census tracts. The
# studentized interval needs each replicate's variance, so the statistic returns that too.


# %%
def mean_and_variance(x, index):
    resamples = x[index]  # with vectorized=True, one resample in each row
    return np.stack([resamples.mean(-1), resamples.var(-1, ddof=1) / len(x)], axis=-1)


crime = load_data("Boston").crim.to_numpy()
tracts = sample(crime, 40, seed=1)
skewed = boot(tracts, mean_and_variance, R=1999, vectorized=True, seed=1)
ax = skewed.plot(index=0, var_index=1)
ax.set_xlabel("Mean crime rate, t1*")
plt.show()  # Replicates of the mean crime rate are skewed to the right
crime_intervals = intervals(skewed, var_index=1)
print("\n95% intervals for the mean crime rate")
print(crime_intervals.round(2))

# %% [markdown]
# Now they disagree. BCa and the studentized interval reach much further to the right, allowing for
# high-crime tracts that a small sample may have missed. Which is correct? A 95% interval should
# cover the truth in 95% of samples. Treat all 506 tracts as the population, and count.

# %%
set_seed(2)
samples = [sample(crime, 40, replace=True) for _ in range(500)]
with warnings.catch_warnings():
    # In the most skewed samples, BCa warns that it would like more replicates.
    warnings.filterwarnings("ignore", "too few replicates")
    limits = pd.concat(
        intervals(boot(x, mean_and_variance, R=999, vectorized=True), var_index=1) for x in samples
    )

outcomes = pd.DataFrame(
    {
        "too low": limits.upper < crime.mean(),
        "covers": (limits.lower <= crime.mean()) & (crime.mean() <= limits.upper),
        "too high": limits.lower > crime.mean(),
    }
)
coverage = 100 * outcomes.groupby(level=0, sort=False).mean()
coverage["median width"] = (limits.upper - limits.lower).groupby(level=0).median()
print("\nPer cent of 500 intervals that miss or cover the true mean")
print(coverage.round(1))

# %% [markdown]
# The ± 2 SE interval covers too seldom, and nearly all its misses are on one side: a sample with no
# extreme tract has both a low mean and a small standard error. The basic interval is worse still.
# BCa balances its misses better, and the studentized interval comes closest to its promise, by
# being the widest.
#
# ## Is one row driving the answer?
#
# The resamples that happen to lack a row are a bootstrap of the data without it. The
# jackknife-after-bootstrap plot shows their quantiles, row by row. The dotted lines are the
# quantiles of all the resamples, and the numbers name the most influential rows.

# %%
influence = jack_after_boot(skewed, plot=False)
ax = influence.plot()
ax.set_title("The mean crime rate without each tract")
plt.show()  # Quantiles of the replicates when each tract is left out

# %% [markdown]
# Without the tract on the far right, the quantiles close in sharply. Much of our uncertainty comes
# from that one observation.
#
# ## Exercises
#
# 1. Show that a given row is missing from a resample with probability $(1 - 1/n)^n$, about 37% for
#    large $n$. Check it with `boot_array(resampled)`.
# 2. Bootstrap $\alpha$ for twenty different samples. How much does the standard error itself vary?
# 3. Repeat the coverage study with 200 tracts in each sample, and then with `np.log(crime)`.
# 4. Bootstrap the *maximum* of `runif(50)` and plot the replicates. Why does the bootstrap fail?
