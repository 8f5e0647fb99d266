# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # ISLR's chapter 6 lab: subsets, ridge, lasso, PCR and PLS
#
# **What is the best way to predict a baseball player's salary from 19 overlapping statistics?**
# Least squares on all of them is noisy. We can drop predictors, shrink their coefficients, or
# compress them into a few components. This page works through every analysis in the model
# selection lab of *An Introduction to Statistical Learning* (second edition), with the book's
# seeds, and then holds a fair contest.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import (
    coef,
    compare,
    cv,
    cv_glmnet,
    glmnet,
    lm,
    load_data,
    pcr,
    plsr,
    predict,
    regsubsets,
    sample,
    summary,
    validation_set,
    validationplot,
)

everyone = load_data("Hitters")
Hitters = everyone.dropna().reset_index(drop=True)
counts = {"all": len(everyone), "no salary": everyone.Salary.isna().sum(), "kept": len(Hitters)}
print("\nPlayers")
print(pd.Series(counts).to_string())

# %% [markdown]
# ## Best subsets
#
# For each size, `regsubsets` finds the predictors with the least residual sum of squares. R stops
# at eight unless told otherwise; we get all 19 sizes, and `nvmax=8` would stop there.

# %%
best = regsubsets("Salary ~ .", Hitters)
sizes = summary(best)
print(sizes)

# %%
_, axes = plt.subplots(2, 2, figsize=(8, 5.5), layout="constrained")
for ax, criterion in zip(axes.flat, ["rss", "adjr2", "cp", "bic"]):
    sizes.plot(ax, criterion)

plt.show()  # Four criteria against the number of predictors

_, axes = plt.subplots(2, 2, figsize=(10, 9.5), layout="constrained")
for ax, criterion in zip(axes.flat, ["r2", "adjr2", "Cp", "bic"]):
    best.plot(ax, scale=criterion)

plt.show()  # The predictors in each model, ranked by each criterion with the best on top
print("\nThe model that BIC chooses")
print(coef(best, id=6).round(3).to_string())

# %% [markdown]
# In the grids a row is a model, and a filled cell is a predictor that it uses.
#
# R² climbs from 0.32 to 0.55 and never falls, so it cannot choose a size. The
# [criteria](criteria.md) that charge for predictors can, but they disagree: adjusted R² takes
# eleven, Cp ten and BIC six.
#
# ## Forward and backward selection
#
# There are over half a million subsets here, and the number doubles with each predictor. A
# stepwise search adds, or removes, one predictor at a time and never looks back.

# %%
searches = {
    "best subset": best,
    "forward": regsubsets("Salary ~ .", Hitters, method="forward"),
    "backward": regsubsets("Salary ~ .", Hitters, method="backward"),
}
sevens = pd.concat({name: coef(fit, id=7) for name, fit in searches.items()}, axis=1, sort=False)
print("\nThree models with seven predictors")
print(sevens.round(3).to_string(na_rep=""))
fits = pd.DataFrame({name: summary(fit).rsq for name, fit in searches.items()})
print("\nR² of each search's models")
print(fits.head(8).round(4))

# %% [markdown]
# Forward selection matches the best subsets up to six predictors. At seven, the three searches
# choose three different models that fit almost equally well. The career totals are so correlated
# that they can stand in for each other, so read little into which of them was picked.
#
# ## Choosing the size with held-out players
#
# The search must be repeated on each training set, or the held-out players will have
# [helped to choose the predictors](done_wrong.md). In R that takes a loop and a `predict` method
# of your own. Here `validation_set` and `cv` do it.

# %%
coin_flips = sample([True, False], len(Hitters), replace=True, seed=1)
one_split = validation_set(best, train=coin_flips)
ten_folds = cv(best, K=10, seed=1)
by_size = pd.DataFrame(
    {
        "validation set": one_split.error,
        "ten-fold": ten_folds.error,
        "ten-fold, folds weighted equally": ten_folds.fold_errors.mean(),
    }
)
print("\nMean squared error by number of predictors")
print(by_size.round().astype(int))
ax = ten_folds.plot()
ax.set_xlabel("Number of predictors")
plt.show()  # Ten-fold error against the number of predictors

# %% [markdown]
# The validation set chooses seven predictors, and ten-fold cross-validation ten. (The book averages
# the folds equally, as in the last column.) The error bars are wide enough to excuse a much
# smaller model. Once the size is settled, take the best model of that size from *all* the players.

# %%
final = {
    "seven, training half": coef(regsubsets("Salary ~ .", Hitters[coin_flips]), id=7),
    "seven, all players": coef(best, id=one_split.best),
    "ten, all players": coef(best, id=ten_folds.best),
}
print("\nCoefficients of the chosen sizes")
print(pd.concat(final, axis=1, sort=False).round(3).to_string(na_rep=""))

# %% [markdown]
# ## Ridge regression
#
# Ridge keeps every predictor, and adds to the squared error a penalty in proportion to $\lambda$
# and to the sum of the squared coefficients. `glmnet` with `alpha=0` fits it for many $\lambda$ at
# once. It standardises the predictors first, and reports coefficients in their original units.

# %%
grid = 10 ** np.linspace(10, -2, 100)
ridge = glmnet("Salary ~ .", Hitters, alpha=0, lambda_=grid)

shrunk = pd.DataFrame({f"λ = {s:.0f}": coef(ridge, s=s) for s in (grid[49], grid[59], 50)})
shrunk.loc["length of the slopes"] = np.sqrt((shrunk.iloc[1:] ** 2).sum())
print("\nRidge coefficients at three penalties")
print(shrunk.round(3))

# %% [markdown]
# The greater the penalty, the shorter the vector of slopes. Does shrinking help to predict? Train
# on half the players, and test on the rest. As in R, the solver stops once its steps are small,
# which on such correlated predictors is a little early. A lower `thresh` makes it go on.

# %%
train = sample(len(Hitters), len(Hitters) // 2, seed=1)
training, testing = Hitters.iloc[train], Hitters.drop(train)


def error_on_test(fit, **options):
    return np.mean((testing.Salary - predict(fit, testing, **options)) ** 2)


half_ridge = glmnet("Salary ~ .", training, alpha=0, lambda_=grid, thresh=1e-12)
extremes = {
    "the training mean": error_on_test(lm("Salary ~ 1", training)),
    "ridge, λ = 1e10": error_on_test(half_ridge, s=1e10),
    "ridge, λ = 4": error_on_test(half_ridge, s=4),
    "ridge, λ = 0": error_on_test(half_ridge, s=0, exact=True),
    "least squares": error_on_test(lm("Salary ~ .", training)),
}
print("\nTest error")
print(pd.Series(extremes).round().astype(int).to_string())

unpenalised = {
    "ridge, λ = 0": coef(half_ridge, s=0, exact=True),
    "least squares": coef(lm("Salary ~ .", training)),
}
print("\nThe first few coefficients, without a penalty")
print(pd.DataFrame(unpenalised).head(4).round(3))

# %% [markdown]
# A huge penalty predicts the mean, and a penalty of zero is least squares, as nearly as `thresh`
# allows. A little shrinkage beats both. But we may not choose $\lambda$ by peeking at the test set.
# `cv_glmnet` chooses it by cross-validation within the training half.

# %%
tuned_ridge = cv_glmnet("Salary ~ .", training, alpha=0, seed=1)
print(tuned_ridge)
tuned_ridge.plot()
plt.show()  # Cross-validated error of ridge against the penalty

# %% [markdown]
# ## The lasso
#
# The lasso, `alpha=1`, penalises the absolute values of the coefficients instead. That drives some
# of them to exactly zero, so it selects as well as shrinks.

# %%
path = glmnet("Salary ~ .", training, alpha=1)
upper_path = glmnet("Salary ~ .", training, alpha=1, lambda_=np.geomspace(300, 3, 100))
_, axes = plt.subplots(1, 2, figsize=(10, 5.5), width_ratios=(2, 3), layout="constrained")
path.plot(axes[0], standardized=True, label=False).set_title("The whole path")
plt.setp(axes[0].lines, color="grey", linestyle="-", linewidth=1)
upper_path.plot(axes[1], standardized=True).set_title("Enlarged: λ of 3 and more")
plt.show()  # Lasso coefficients leave zero one by one as the penalty falls

tuned_lasso = cv_glmnet("Salary ~ .", training, alpha=1, seed=1)
tuned_lasso.plot()
plt.show()  # Cross-validated error of the lasso against the penalty

penalties = {"ridge": tuned_ridge.lambda_min, "lasso": tuned_lasso.lambda_min}
print("\nThe penalty with the least cross-validated error")
print(pd.Series(penalties).round(3).to_string())

# %% [markdown]
# Read the paths from right to left: predictors enter as the penalty falls. At the smallest
# penalties two coefficients run away and nearly cancel, career hits upwards and career at-bats
# downwards, which is just what shrinkage prevents. Cross-validation picks a penalty of 326.08 for
# ridge and 9.287 for the lasso. Refit each to all the players at its penalty.

# %%
lasso = glmnet("Salary ~ .", Hitters, alpha=1, lambda_=grid)
penalised = pd.DataFrame(
    {
        "ridge": coef(glmnet("Salary ~ .", Hitters, alpha=0), s=penalties["ridge"]),
        "lasso": coef(lasso, s=penalties["lasso"]),
    }
)
print("\nCoefficients; a blank is exactly zero")
print(penalised.mask(penalised == 0).round(3).to_string(na_rep=""))

# %% [markdown]
# Ridge uses all 19 predictors, and the lasso eleven.
#
# ## Principal components regression
#
# PCR replaces the predictors with the few combinations of them that vary most, and regresses on
# those. `scale=True` stops the predictors with the largest units from dominating.

# %%
all_pcr = pcr("Salary ~ .", Hitters, scale=True, validation="CV", seed=2)
print(summary(all_pcr))
validationplot(all_pcr, val_type="MSEP")
plt.show()  # Cross-validated error of PCR, on all players

# %% [markdown]
# RMSEP is the *root* of the mean squared error. It is least at 18 components, which is hardly a
# reduction, but a single component gets most of the gain. That one carries 38.31% of the variance
# of the predictors.
#
# ## Partial least squares
#
# PCR builds its components without looking at salary. PLS favours the directions that covary with
# it. Tune both on the training half.

# %%
half_pcr = pcr("Salary ~ .", training, scale=True, validation="CV", seed=1)
half_pls = plsr("Salary ~ .", training, scale=True, validation="CV", seed=1)
components = {"PCR": half_pcr.rmsep["CV"].idxmin(), "PLS": half_pls.rmsep["CV"].idxmin()}
print("\nComponents with the least cross-validated error")
print(pd.Series(components).to_string())

_, axes = plt.subplots(1, 2, figsize=(9, 3.6), sharey=True, layout="constrained")
for ax, fit, name in zip(axes, [half_pcr, half_pls], components):
    validationplot(fit, val_type="MSEP", ax=ax).set_title(name)

plt.show()  # Cross-validated error of PCR and PLS, on the training half

explained = {
    "PCR, 5 components": pcr("Salary ~ .", Hitters, scale=True, ncomp=5).explained.loc[5],
    "PLS, 1 component": plsr("Salary ~ .", Hitters, scale=True, ncomp=1).explained.loc[1],
}
print("\nPer cent of variance explained, refitted to all players")
print(pd.DataFrame(explained).T.round(2))

# %% [markdown]
# One PLS component explains 43.05% of the variance of salary, nearly the 44.90% for which PCR
# needs five.
#
# ## Which method wins?

# %%
half_lasso = glmnet("Salary ~ .", training, alpha=1, lambda_=grid)
test_errors = {
    "least squares": extremes["least squares"],
    "ridge": error_on_test(half_ridge, s=penalties["ridge"]),
    "lasso": error_on_test(half_lasso, s=penalties["lasso"]),
    "PCR": error_on_test(half_pcr, ncomp=components["PCR"]),
    "PLS": error_on_test(half_pls, ncomp=components["PLS"]),
}
print("\nTest error on the book's split")
print(pd.Series(test_errors).round().astype(int).to_string())

# %% [markdown]
# On this split every method beats least squares, and ridge leads. But it is one split, with only
# 131 players to train on. `compare` runs *nested* cross-validation: in each training fold, every
# method chooses its own size, penalty or number of components by an inner cross-validation.

# %%
methods = {
    "least squares": lm("Salary ~ .", Hitters),
    "best subset": best,
    "ridge": cv_glmnet("Salary ~ .", Hitters, alpha=0, s="lambda_min", seed=1),
    "lasso": cv_glmnet("Salary ~ .", Hitters, alpha=1, s="lambda_min", seed=1),
    "PCR": pcr("Salary ~ .", Hitters, scale=True),
    "PLS": plsr("Salary ~ .", Hitters, scale=True),
}
contest = compare(methods, K=10, repeats=3, seed=1).table[["cv", "se", "diff", "diff_se"]]
print("\nNested ten-fold error over three sets of folds, and the distance from the best")
print(contest.round().astype(int))

# %% [markdown]
# With nearly twice as many players to train on, least squares has caught up. It, best subsets,
# ridge and the lasso are within a standard error of the difference (`diff_se`) of the leader, while
# PCR and PLS trail a little. These data cannot name a winner, so choose on other grounds, such as
# the lasso's shorter list of predictors. And never rank methods on one split.
#
# ## Exercises
#
# 1. Salaries are skewed. Repeat the contest for `log(Salary)`.
# 2. Draw the training half with ten other seeds. How often does ridge have the least test error?
# 3. How many predictors does the lasso keep at `lambda_1se`, and what does that cost on the test
#    set?
# 4. Add an elastic net, `alpha=0.5`, and `step(lm("Salary ~ .", Hitters))` to the contest.
# 5. Hold the same contest for `Apps` in `College`.
