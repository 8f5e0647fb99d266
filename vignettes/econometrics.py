# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Resampling for econometrics
#
# **Which standard error should you report?** The usual one assumes independent errors with a
# common variance, and economic data seldom oblige. One principle covers every repair on this page:
# *resample in the way that the data were drawn*.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import avg_slopes, boot_fit, confint, glm, lm, load_data, tsboot, vcov


def se(fit, term, **options):
    return np.sqrt(vcov(fit, **options).loc[term, term])


# %% [markdown]
# ## Unequal variances: robust, pairs and wild
#
# What is an extra room worth? In `Boston`, regress a tract's median house value on the average
# number of rooms, holding fixed the share of poorer residents.

# %%
Boston = load_data("Boston")
houses = lm("medv ~ rm + log(lstat)", Boston)
houses.plot(which=3)
plt.show()  # The size of the residuals changes with the fitted value

# %% [markdown]
# The scatter is uneven: least in the middle, and wider at both ends. There are three ways to
# bootstrap a regression, and they assume different things.
#
# - **Residual:** keep the predictors, and deal the residuals out again at random. Any residual can
#   land on any row, which assumes a common variance.
# - **Wild:** leave each residual on its own row, and flip its sign at random.
# - **Pairs:** resample whole rows.

# %%
unequal = {
    "classical formula": se(houses, "rm"),
    "residual bootstrap": boot_fit(houses, R=1999, method="residual", seed=1).se["rm"],
    "robust formula, HC0": se(houses, "rm", type="HC0"),
    "robust formula, HC3": se(houses, "rm", type="HC3"),
    "wild bootstrap": boot_fit(houses, R=1999, method="wild", seed=1).se["rm"],
    "pairs bootstrap": boot_fit(houses, R=1999, method="pairs", seed=1).se["rm"],
}
print("\nStandard error of the coefficient on rooms")
print(pd.Series(unequal).round(2).to_string())

# %% [markdown]
# The answers fall in two camps. The residual bootstrap shares the classical formula's assumption,
# and so repeats its mistake. Wild and pairs agree with White's robust formulas, at well over one
# and a half times the classical figure. A bootstrap is only as robust as the way it resamples.
#
# ## Clusters
#
# Cars of the same model year share technology, regulation and fuel prices, so their errors move
# together. How fast did fuel economy improve, at a given weight? The 392 cars come from only 13
# years, and for this question each year is nearer to one observation than to thirty.

# %%
Auto = load_data("Auto")
trend = lm("mpg ~ weight + year", Auto)
by_year = boot_fit(trend, R=1999, cluster="year", seed=1)
wild_by_year = boot_fit(trend, R=1999, method="wild", wild="webb", cluster="year", seed=1)
clustered = {
    "classical formula": se(trend, "year"),
    "robust formula": se(trend, "year", type="HC1"),
    "clustered formula": se(trend, "year", type="HC1", cluster="year"),
    "bootstrap of whole years": by_year.se["year"],
    "wild bootstrap, one multiplier a year": wild_by_year.se["year"],
}
print("\nStandard error of the gain per year")
print(pd.Series(clustered).round(3).to_string())

trend_intervals = {
    "classical": confint(trend).loc["year"],
    "wild cluster, studentized": wild_by_year.confint(type="stud").loc["year"],
}
print("\n95% intervals for the gain per year")
print(pd.DataFrame(trend_intervals).T.round(2))

# %% [markdown]
# Robust errors do not help, since they still treat the cars as independent. Allowing for clusters
# more than doubles the standard error. With so few clusters even that figure is shaky, so report
# the studentized interval, which allows for the noise in the standard error. Webb's six multipliers
# give more distinct resamples than two signs would. All these methods assume that different years
# are independent; dependence over time needs blocks.
#
# ## Time series: blocks
#
# `NYSE` has 6,051 days of trading volume, as the log of its ratio to a recent average. Busy days
# follow busy days. Resampling single days destroys that memory, so `tsboot` resamples runs of
# consecutive days.

# %%
NYSE = load_data("NYSE")
volume = NYSE.log_volume.to_numpy()
lengths = pd.Index([1, 5, 20, 60, 120], name="days in a block")
runs = [tsboot(volume, np.mean, R=499, l=length, seed=1) for length in lengths]
blocks = pd.DataFrame({"standard error": [run.se.iloc[0] for run in runs]}, lengths)
print("\nStandard error of the mean log volume")
print(blocks.round(4))

# %% [markdown]
# Blocks of one day are the ordinary bootstrap. The standard error grows as the blocks capture more
# of the dependence, and levels off at more than three times that figure. Choose a length where it
# has levelled off, and which still leaves many blocks.
#
# ## Marginal effects
#
# A logit's coefficients are in log-odds. Readers want the change in *probability*, averaged over
# the people in the sample. `avg_slopes` gives it, with errors from the delta method, and
# `statistic=` bootstraps it or any other function of a fit. Who has health insurance?

# %%
Wage = load_data("Wage")
insured = glm('I(health_ins == "1. Yes") ~ poly(age, 2) + logwage + jobclass', Wage, "binomial")
slopes = avg_slopes(insured)
resampled = boot_fit(insured, R=399, statistic=avg_slopes, seed=1)
points = 100 * pd.DataFrame(
    {"effect": slopes.estimate, "delta method SE": slopes.se, "bootstrap SE": resampled.se}
)
print("\nAverage marginal effects, in percentage points")
print(points.round(2))

# %% [markdown]
# Age has one effect, though it has two coefficients: its slope, averaged over the workers. For a
# category, the effect is the difference between two average predictions. The two standard errors
# agree for age and job. For the wage the bootstrap's is larger; unlike the other, it does not
# assume that the logit has the right shape. The effects describe associations: no resampling scheme
# makes one causal.
#
# Three more pages go on from here: [instruments](instruments.md), [difference in differences with
# few clusters](few_clusters.md) and [forecasting](forecasting.md).
#
# ## Exercises
#
# 1. In the `Auto` regression, cluster by `origin` instead of `year`. Why can three clusters not be
#    trusted, whatever the method?
# 2. Repeat the block table for the daily return, `DJ_return`, and for its absolute value. Which has
#    the longer memory?
# 3. Refit the insurance model with `link="probit"`. Which change more, the coefficients or the
#    effects?
# 4. Ask for the slope of age with `at={"age": [25, 60]}`. What did its average hide?
