# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---
# %% [markdown]
# # Difference in differences with few clusters
#
# **Did the law work, when only a dozen states can say?** Some states pass a law in 2006, and the
# others never do. We compare the change in the first group with the change in the second. The data
# on this page are simulated, so we know the answer: the law does nothing. But each state has good
# and bad spells that last for years.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import (
    boot_fit,
    boot_test,
    coef,
    coeftest,
    confint,
    feols,
    linearHypothesis,
    rnorm,
    set_seed,
)


def simulate_states(treated, effect=0, states=12):
    years = np.arange(2001, 2011)
    panel = pd.DataFrame({"state": np.repeat(range(states), 10), "year": np.tile(years, states)})
    spells = rnorm(10 * states).reshape(states, 10).cumsum(axis=1).ravel()
    panel["treated"] = 1 * (panel.state < treated)
    panel["law"] = panel.treated * (panel.year >= 2006)
    return panel.assign(y=panel.state + 0.3 * (panel.year - 2000) + effect * panel.law + spells)


set_seed(1)
panel = simulate_states(treated=5)
means = panel.groupby(["treated", panel.year >= 2006]).y.mean().unstack()
by_hand = means.diff().diff(axis=1).iloc[1, 1]
fit = feols("y ~ law | state + year", panel, cluster="state")
print(f"From four means: {by_hand:.3f}. From the regression: {coef(fit)['law']:.3f}")

# %% [markdown]
# After the bar come the effects that `feols` absorbs: a level for each state, and a shock for each
# year. With one date of treatment and no gaps, its slope is the difference of the two changes.
#
# ## Which standard error?
#
# Classical and robust errors take each state's years for independent news. Clustered errors allow
# any correlation within a state. The wild bootstrap flips the sign of all of a state's residuals at
# once; `boot_fit` does so around the estimate, and `boot_test` around a fit in which the law has no
# effect.

# %%
test = boot_test(fit, "law = 0")
intervals = {
    "classical": confint(fit, vcov="iid").loc["law"].tolist(),
    "robust": confint(fit, vcov="hetero").loc["law"].tolist(),
    "clustered": confint(fit).loc["law"].tolist(),
    "wild bootstrap": boot_fit(fit, method="wild", cluster="state").confint().loc["law"].tolist(),
    "boot_test": list(test.conf_int),
}
intervals = pd.DataFrame(intervals, ["lower", "upper"]).T
print(intervals.round(2))
print()
print(test)

# %% [markdown]
# The first two intervals exclude zero, and so find an effect that is not there. The other three are
# twice as wide. There are 120 rows, but only 12 independent histories.
#
# ## An event study
#
# The comparison assumes that without the law both groups would have moved alike. `i(year, treated)`
# estimates the gap between them in each year, measured from the last year before the law.

# %%
events = feols("y ~ i(year, treated, ref = 2005) | state + year", panel, cluster="state")
coeftest(events).plot()
plt.show()  # The gap between the groups in each year, less that of 2005, with 95% intervals

before = list(coef(events).index[:4])
pretrend = {
    "clustered F test": linearHypothesis(events, before, test="F").p_value,
    "boot_test": boot_test(events, before).p_value,
}
print("\np-value for no gap before the law")
print(pd.Series(pretrend).round(3).to_string())

# %% [markdown]
# The intervals widen with the distance from 2005, as the states drift apart. The one for 2006
# excludes zero, and it is tempting to tell of an effect that then fades. But among nine intervals
# one often misses by chance, and neighbours share their noise, which makes a smooth path. Test the
# years together. Those before the law pass, though that does not prove parallel trends: with so few
# states, the test would overlook a sizeable gap.
#
# ## How often does each test find a false effect?
#
# A 5% test should reject a true null in one sample of twenty. Draw 200 panels with five treated
# states, and 200 with a single one.


# %%
def rejections(treated):
    fit = feols("y ~ law | state + year", simulate_states(treated), cluster="state")
    return {
        "classical": coeftest(fit, vcov="iid").p_value["law"] < 0.05,
        "clustered": coeftest(fit).p_value["law"] < 0.05,
        "boot_test": boot_test(fit, "law = 0", R=399).p_value < 0.05,
    }


set_seed(1)
trials = {f"{k} treated": pd.DataFrame([rejections(k) for _ in range(200)]) for k in (5, 1)}
sizes = pd.DataFrame({name: 100 * table.mean() for name, table in trials.items()})
print("\nFalse rejections, in per cent")
print(sizes)

# %% [markdown]
# The classical test is far off in both designs. With five treated states, the other two are as near
# 5% as 200 samples can tell. With one, the clustered test is the worst of all. The fit passes
# through that state's own change, so its residuals hide the very noise that matters. `boot_test`
# errs the other way and hardly ever rejects, so its large p-value is then weak evidence of no
# effect. Count the treated clusters, and not only the clusters.
#
# ## Exercises
#
# 1. Give the law an `effect` of 3. How often does `boot_test` find it with five treated states, and
#    with one?
# 2. Remove `.cumsum(axis=1)`, so that the shocks do not last. Is the classical test still wrong?
# 3. With five states in all, what is the least p-value that `boot_test` can give? Try
#    `wild="webb"`.
# 4. Add a trend of their own to the treated states. How steep must it be before the event study
#    notices, and what has it done to the estimate by then?
