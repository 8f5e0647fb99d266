# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Training error, test error, and three ways to estimate it
#
# **How flexible a curve should relate fuel economy to horsepower?** We want the one that will best
# predict cars we have not seen. The difficulty is that we only have cars we have seen.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import (
    compare,
    cv,
    cv_glm,
    hatvalues,
    lm,
    load_data,
    predict,
    residuals,
    sample,
    validation_set,
)

Auto = load_data("Auto")
polynomials = {degree: f"mpg ~ poly(horsepower, {degree})" for degree in range(1, 11)}

# %% [markdown]
# ## Training error flatters
#
# Pretend that we own only 60 of the cars. Fit polynomials to those, and measure the mean squared
# error twice: on the same 60 (*training error*) and on the other 332 (*test error*).

# %%
owned = sample(392, 60, seed=2)
few, rest = Auto.iloc[owned], Auto.drop(owned)
errors = compare(polynomials, few, test=rest, seed=1).table[["train", "test"]].rename_axis("degree")
print("\nMean squared error of fits to 60 cars")
print(errors.round(1))

# %%
_, ax = plt.subplots(figsize=(6.4, 4), layout="constrained")
ax.plot(rest.horsepower, rest.mpg, ".", color="silver", label="Test cars")
ax.plot(few.horsepower, few.mpg, "ko", ms=4, label="Training cars")
grid = pd.DataFrame({"horsepower": np.linspace(46, 230, 300)})
for degree, dashes in [(2, "-"), (10, "--")]:
    curve = predict(lm(polynomials[degree], few), grid)
    ax.plot(grid.horsepower, curve, dashes, lw=2, label=f"Degree {degree}")

ax.set(xlabel="Horsepower", ylabel="Miles per gallon", ylim=(0, 50))
ax.legend()
plt.show()  # A quadratic and a polynomial of degree 10, fitted to 60 cars

# %% [markdown]
# Training error never rises with the degree. It cannot, because each polynomial contains the one
# before it. Test error falls, wanders, and finally explodes: the extra terms chase the noise in
# these 60 cars, and swing wildly where they are sparse. So training error cannot choose a model. We
# need held-out rows.
#
# ## The validation set
#
# The simplest plan is to train on a random half and test on the other. Here are ten such splits of
# all 392 cars.

# %%
halves = validation_set(polynomials, Auto, train=0.5, repeats=10, seed=1)
ax = halves.plot()
ax.set(xlabel="Degree", ylim=(14, 30))
plt.show()  # Validation error against degree, for ten random splits

splits = halves.repeat_errors
by_split = pd.DataFrame({"line": splits[1], "quadratic": splits[2], "best": splits.idxmin(axis=1)})
print("\nEach split's errors, and the degree it would choose")
print(by_split.round(1))

# %% [markdown]
# Every split prefers the quadratic to the line. They agree on little else: the quadratic's error
# moves by several units from one split to another, and the best degree jumps about. There is a
# second flaw. Each fit sees only half the cars, so on average it does worse than the fit to all of
# them, which is the one we would use.
#
# ## Leave-one-out, for the price of one fit
#
# Hold out a single car, train on the other 391, and do that for every car. Nothing is random, and
# the training sets are nearly whole. It looks like 392 fits, but least squares has a shortcut:
#
# $$\mathrm{CV}_{(n)} = \frac1n \sum_{i=1}^n \left(\frac{y_i - \hat y_i}{1 - h_i}\right)^2.$$
#
# The *leverage* $h_i$ is the weight of $y_i$ in its own fitted value. Dividing by $1 - h_i$ undoes
# the pull that the row had on the fit. This is an identity, not an approximation:

# %%
quadratic = lm(polynomials[2], Auto)
misses = [
    Auto.mpg[i] - predict(lm(polynomials[2], Auto.drop(i)), Auto.loc[[i]])[i] for i in Auto.index
]
three_ways = {
    "392 fits": np.mean(np.square(misses)),
    "one fit and its leverages": np.mean((residuals(quadratic) / (1 - hatvalues(quadratic))) ** 2),
    "cv": cv(quadratic, K="loo").error,
}
print("\nThe quadratic's leave-one-out error")
print(pd.Series(three_ways).round(6).to_string())

# %% [markdown]
# `cv` takes the shortcut only where it is exact. A spline such as `ns(horsepower, 4)` puts its
# knots at quantiles of the training rows, so `cv` learns them again without each car.
#
# ## K-fold cross-validation
#
# Between those extremes, deal the rows at random into $K$ folds and hold out each in turn. For
# models with no shortcut that costs $K$ fits instead of $n$.

# %%
cv(lm(polynomials[2], Auto.head(30)), K=5, seed=1).plot(kind="folds")
plt.show()  # Five folds of 30 rows

tenfold = compare(polynomials, Auto, K=10, repeats=10, seed=1)
ax = tenfold.plot(kind="repeats")
ax.set(xlabel="Degree", ylim=(14, 30))
plt.show()  # Ten-fold error against degree, for ten random sets of folds

spread = {"validation set": splits[2].std(), "ten-fold": tenfold.repeat_errors[2].std()}
print("\nStandard deviation of the quadratic's error over the ten repeats")
print(pd.Series(spread).round(2).to_string())

# %% [markdown]
# The vertical scale is that of the validation curves, and the luck of the split has nearly gone.
# The luck of the *sample* has not: another 392 cars would give another curve, however often we
# reshuffled these. [The next vignette](bias_and_variance.md) measures that.
#
# ## Should the folds count equally?
#
# Folds rarely have the same size. With $n_k$ rows and error $\mathrm{MSE}_k$ in fold $k$, there
# are two averages in use:
#
# $$\sum_{k=1}^K \frac{n_k}{n} \mathrm{MSE}_k \qquad\text{and}\qquad
# \frac1K \sum_{k=1}^K \mathrm{MSE}_k.$$
#
# The first gives every *row* the same weight, and is what `error` reports. The second gives every
# *fold* the same weight, as scikit-learn's `cross_val_score(...).mean()` does. Try both on random
# folds, and on folds made by holding out all cars with the same number of cylinders.

# %%
plans = {
    "ten folds, by cv": cv(quadratic, K=10, seed=1),
    "ten folds, by cv_glm": cv_glm(Auto, quadratic, K=10, seed=1),
    "by cylinders": cv(quadratic, folds="cylinders"),
}
averages = pd.DataFrame(
    [
        (p.fold_sizes.min(), p.fold_sizes.max(), p.error, p.fold_errors.mean())
        for p in plans.values()
    ],
    index=list(plans),
    columns=["smallest fold", "largest fold", "weighted by size", "weighted equally"],
)
print("\nTwo averages of the same fold errors")
print(averages.round(2))

# %% [markdown]
# With random folds the choice hardly matters. With lopsided folds it does: equal weights let a
# handful of cars with three or five cylinders count for as much as all those with four. Weight by
# size if you care about the next car, and equally if you care about the next *kind* of car.
#
# So, how flexible? Every method finds a large gain from the line to the quadratic, and little
# beyond it.
#
# ## Exercises
#
# 1. Own 200 cars instead of 60. What happens to the gap between training and test error?
# 2. Repeat the validation splits with `train=0.9`. Are the curves closer together or further apart?
#    Why?
# 3. Find the car with the greatest leverage at degree 10. Compare its residual with its
#    leave-one-out miss.
# 4. Apply the leverage formula to `mpg ~ ns(horsepower, 4)`, and compare it with `cv`. Explain any
#    difference.
