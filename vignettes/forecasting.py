# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---
# %% [markdown]
# # Forecasting out of sample
#
# **How well can we forecast unemployment a year ahead?** A fair answer uses only what was known at
# the time. `rolling_origin` fits to the past, forecasts, moves on a quarter and fits again.
# `USMacro` has 203 quarters, and we start from the first hundred. In a formula, `L(x, 1:2)` is x
# one and two quarters before.

# %%
import matplotlib.pyplot as plt
import pandas as pd

from formulacv import (
    NeweyWest,
    bgtest,
    boot_fit,
    coef,
    coeftest,
    compare,
    cv,
    lm,
    load_data,
    rolling_origin,
)

macro = load_data("USMacro")
a_year_ahead = rolling_origin(initial=100, horizon=4)
iterated = cv(lm("unemp ~ L(unemp, 1:2)", macro), folds=a_year_ahead)
iterated.plot(kind="folds")
plt.show()  # Each forecast trains on the quarters before it
print("\nMean squared error, by quarters ahead")
print(iterated.horizon_errors.round(3).to_string())

# %% [markdown]
# To reach the second quarter, the model needs the first, which has not happened yet. So it is fed
# its own forecast: the forecasts are *iterated*. Their errors pile up, and a year ahead the squared
# error is more than ten times that of the next quarter.
#
# ## The trap of a lag column
#
# It is tempting to make the lags with `shift`. The coefficients are the same. The errors are not.

# %%
shifted = macro.assign(last=macro.unemp.shift(1), before=macro.unemp.shift(2))
from_columns = cv(lm("unemp ~ last + before", shifted), folds=a_year_ahead)
trap = pd.DataFrame({"L()": iterated.horizon_errors, "columns": from_columns.horizon_errors})
print(trap.round(3))

# %% [markdown]
# With columns, a year ahead looks about as easy as a quarter ahead. Nothing tells `cv` that `last`
# is the response's own past, so each held-out row arrives with the true value of the quarter before
# it. All four figures are one-step errors. Write lags in the formula.
#
# ## Iterated or direct?
#
# A *direct* forecast regresses on what was known four quarters before, and needs no steps between.
# It may therefore use other series, such as interest rates, without forecasting them too. `gap=3`
# skips the three quarters between the last one known and the target.

# %%
models = {
    "no change": "unemp ~ 0 + offset(L(unemp, 4))",
    "direct": "unemp ~ L(unemp, 4:5)",
    "direct, with rates": "unemp ~ L(unemp, 4:5) + L(tbilrate, 4)",
}
four_ahead = {"iterated": iterated.horizon_errors[4]}
for name, formula in models.items():
    four_ahead[name] = cv(lm(formula, macro), folds=rolling_origin(100, gap=3)).error

print("\nMean squared error, four quarters ahead")
print(pd.Series(four_ahead).round(3).to_string())

# %% [markdown]
# Both ways beat the guess that nothing changes, and they nearly tie. That is common: iterating
# makes better use of a good model, and the direct way suffers less from a bad one. The interest
# rate makes the forecasts worse.
#
# ## How many lags?
#
# `compare` scores every order on the same rows and the same origins.

# %%
orders = compare({p: f"unemp ~ L(unemp, 1:{p})" for p in range(1, 9)}, macro, folds=a_year_ahead)
print(orders.table[["cv", "diff", "diff_se", "train", "aic", "bic"]].round(3))

# %% [markdown]
# The training error falls with every lag. The forecasts gain much from the second, which tells
# whether unemployment is rising or falling, and nothing from later ones. AIC and BIC agree. The
# winner's error is a little optimistic, since these same quarters chose it.
#
# ## Standard errors for a direct forecast
#
# Two year-ahead forecasts made a quarter apart miss the same three quarters of news. Their errors
# are correlated even if the model is right, and the usual standard errors ignore that. Newey and
# West's formula adds up the correlations. The block bootstrap keeps them, by resampling runs of
# quarters.

# %%
direct = lm(models["direct, with rates"], macro)
rate = "L(tbilrate, 4)"
serial = bgtest(direct, order=3)
print(serial)
errors = {
    "classical": coeftest(direct).se[rate],
    "robust": coeftest(direct, type="HC1").se[rate],
    "bootstrap of rows": boot_fit(direct, seed=1).se[rate],
    "Newey-West, 8 lags": coeftest(direct, NeweyWest, lag=8, prewhite=False).se[rate],
    "blocks of 8": boot_fit(direct, block=8, seed=1).se[rate],
}
print(f"\nStandard error of the interest rate's coefficient, {coef(direct)[rate]:.3f}")
print(pd.Series(errors).round(3).to_string())

# %% [markdown]
# Robust errors and the bootstrap of single rows allow for unequal variances, but not for memory.
# The two methods that do give about twice the classical figure. Even so, the interest rate's
# coefficient is more than two standard errors from zero, and yet it spoiled the forecasts. A
# significant coefficient is no promise of a better forecast.
#
# ## Exercises
#
# 1. Choose the order for inflation, `infl`, without the first row. Do the criteria still agree?
# 2. Give `rolling_origin` a `window` of 60 quarters. Does forgetting the distant past help?
# 3. Ask `cv` for iterated forecasts from `unemp ~ L(unemp) + L(tbilrate)`. Why does it refuse?
# 4. End the data in 2007. How much of the year-ahead error was one recession's?
