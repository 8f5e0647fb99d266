# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # ISLR's chapter 3 lab: linear regression
#
# **Which terms belong in a regression, and do they help it to predict?** This page works through
# the regression lab of *An Introduction to Statistical Learning* (second edition), with the book's
# numbers. The lab judges terms by tests on the rows that fitted them. At the end we judge them on
# held-out rows, and check the tests' standard errors with the bootstrap.

# %%
import matplotlib.pyplot as plt
import pandas as pd

from formulacv import (
    abline,
    anova,
    boot_fit,
    coef,
    compare,
    confint,
    contrasts,
    hatvalues,
    lines,
    lm,
    load_data,
    plot,
    predict,
    resid,
    rstudent,
    summary,
    update,
    vif,
)

Boston = load_data("Boston")

# %% [markdown]
# ## One predictor
#
# Each row of `Boston` is a census tract. `medv` is its median house value, in thousands of
# dollars, and `lstat` is the percentage of its households with low socioeconomic status. The
# formula is R's, in quotes.

# %%
line = lm("medv ~ lstat", Boston)
print(summary(line))
print(confint(line).round(3))

# %% [markdown]
# One more point of `lstat` goes with a change of -0.95 in value. A confidence interval covers the
# *average* value of tracts like a given one. A prediction interval covers a *single* tract, so it
# also has to hold that tract's own noise.

# %%
tracts = pd.DataFrame({"lstat": [5, 10, 15]}, index=[5, 10, 15])
kinds = ("confidence", "prediction")
intervals = pd.concat({kind: predict(line, tracts, interval=kind) for kind in kinds}, axis=1)
print(intervals.rename_axis("lstat").round(2))

# %% [markdown]
# At 10%, the average is pinned between 24.47 and 25.63, while one tract may lie anywhere from
# 12.83 to 37.28.
#
# ## Looking at the fit
#
# As in R, `plot` starts a figure and `abline` draws on it.

# %%
plot(Boston.lstat, Boston.medv)
abline(line, col="red", lwd=3)
plt.show()  # House value against lstat, with the least-squares line

# %% [markdown]
# The cloud bends, and the line does not. The residuals show that more plainly: `plot` of a fit
# draws R's four diagnostics.

# %%
plot(line)
plt.show()  # The line's residuals are curved and skewed

# %% [markdown]
# Each ingredient is also a function. A studentized residual is divided by a standard error that
# leaves its own row out, so under normal errors about one row in 370 lies beyond 3.

# %%
rows = pd.DataFrame({"resid": resid(line), "rstudent": rstudent(line), "leverage": hatvalues(line)})
print("Rows beyond 3:", (rows.rstudent.abs() > 3).sum(), "of", len(rows))
print(rows.nlargest(1, "leverage").round(4))

# %% [markdown]
# Eleven rows are that far out, so the errors are not normal. The tract with the most leverage is
# row 374, which R, counting from 1, calls 375.
#
# ## Several predictors
#
# Join terms with `+`, or write a dot for every other column.

# %%
print(coef(summary(lm("medv ~ lstat + age", Boston))).round(4))
everything = lm("medv ~ .", Boston)
print(summary(everything))

# %% [markdown]
# Beside `lstat` alone, `age` looks useful. Beside all twelve, its p-value is 0.787. A variance
# inflation factor says how much a coefficient's variance has grown because the other predictors
# partly repeat its own. `update` refits without a term.

# %%
print(vif(everything).round(2).to_frame("VIF").T.to_string())
without_age = update(everything, "~ . - age")
print(f"R-squared without age: {summary(without_age).r_squared:.4f}")

# %% [markdown]
# Only `rad` and `tax` pass 5, and losing `age` leaves the R² at 0.7343.
#
# ## Interactions and curves
#
# `lstat * age` stands for both predictors and their product. Inside `I()`, the operators do
# arithmetic. `anova` tests a model against a smaller one that it contains.

# %%
print(coef(summary(lm("medv ~ lstat * age", Boston))).round(4))
quadratic = lm("medv ~ lstat + I(lstat^2)", Boston)
print(anova(line, quadratic))

# %% [markdown]
# With an F of 135.2, the bend is real. `poly` adds higher powers, and any other transform can be
# written in place. `lines` draws a fitted curve, here with two standard errors on each side.

# %%
quintic = lm("medv ~ poly(lstat, 5)", Boston)
print(coef(summary(quintic)).round(4))
print(coef(summary(lm("medv ~ log(rm)", Boston))).round(4))

ax = plot(Boston.lstat, Boston.medv, col="lightgrey")
lines(quadratic, se=False, label="degree 2")
lines(quintic, label="degree 5")
ax.legend()
plt.show()  # A quadratic and a quintic, which part ways at both ends

# %% [markdown]
# ## Predictors that are labels
#
# In `Carseats`, `ShelveLoc` says whether a shop gives the product a bad, medium or good place on
# its shelves. A formula turns such a column into dummy variables, and `contrasts` shows how.

# %%
Carseats = load_data("Carseats")
sales = lm("Sales ~ . + Income:Advertising + Price:Age", Carseats)
print(coef(summary(sales)).round(4))
print(contrasts(Carseats.ShelveLoc))

# %% [markdown]
# The bad place is the reference. Against it, a good one sells 4.85 thousand more seats, and a
# medium one 1.95 thousand more.
#
# ## What resampling adds
#
# Every power up to the fifth was significant. Does each also predict better? `compare` scores
# several models on the same ten folds.

# %%
shapes = {f"degree {d}": f"medv ~ poly(lstat, {d})" for d in range(1, 6)}
contest = compare(shapes | {"logarithm": "medv ~ log(lstat)"}, Boston, K=10, seed=1)
print(contest.table[["train", "cv", "diff", "diff_se"]].round(2))

# %% [markdown]
# The quintic has the least error. But the logarithm, with one slope in place of five, trails it by
# less than two standard errors, and beats the quadratic and the cubic. No F test could say so,
# since neither kind of model contains the other.
#
# The t tests also assumed a straight line with errors of one variance, which the plots deny. The
# bootstrap assumes neither: it refits the line to resampled tracts.

# %%
errors = coef(summary(line))[["Std. Error"]].assign(Bootstrap=boot_fit(line, R=2000, seed=1).se)
print(errors.round(4))

# %% [markdown]
# The formula's standard errors are about a quarter too small, so the intervals at the top of this
# page are too narrow.
#
# ## Exercises
#
# 1. Draw the diagnostics of `medv ~ log(lstat)`. Which of the line's faults remain?
# 2. Use `compare` on `everything`, `without_age`, and a model that also drops `indus`. Does
#    dropping insignificant terms improve the held-out error by much?
# 3. Many of the rows beyond 3 have `medv` equal to 50. Count the tracts at that value. What does
#    the count suggest about how the data were recorded?
# 4. Does either interaction in the model of `Sales` lower its cross-validated error?
