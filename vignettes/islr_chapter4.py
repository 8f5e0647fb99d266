# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # ISLR's chapter 4 lab: classification
#
# **Can yesterday's returns tell us which way the market will move today?** This page works
# through every analysis in the classification lab of *An Introduction to Statistical Learning*
# (second edition), with the book's numbers. It ends with a step that the book leaves for its next
# chapter: cross-validating the classifiers.
#
# `Smarket` has five years of daily returns on the S&P 500. `Direction` says whether the index
# rose, and `Lag1` to `Lag5` are the returns of the five days before.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import (
    FitWarning,
    coef,
    compare,
    contrasts,
    cv,
    fitted,
    glm,
    knn,
    lda,
    lm,
    load_data,
    naiveBayes,
    plot,
    predict,
    qda,
    rolling_origin,
    scale,
    set_seed,
    summary,
    table,
)

Smarket = load_data("Smarket")
correlations = Smarket.drop(columns="Direction").corr()
print(correlations[["Today", "Year"]].round(3))

# %% [markdown]
# No lag has much to do with today's return, which bodes ill. The one large correlation, 0.539,
# says only that trading grew over the years.
#
# ## Logistic regression
#
# A binomial `glm` models the probability of the second class. `contrasts` gives that class the 1,
# and here it is `Up`.

# %%
print(contrasts(Smarket.Direction), end="\n\n")

everything = "Direction ~ Lag1 + Lag2 + Lag3 + Lag4 + Lag5 + Volume"
logit = glm(everything, Smarket, family="binomial")
print(summary(logit).coefficients.round(4))

guess = np.where(predict(logit, type="response") > 0.5, "Up", "Down")
print(table(guess=guess, actual=Smarket.Direction))
print(f"Right on {np.mean(guess == Smarket.Direction):.4f} of the days")

# %% [markdown]
# No slope is near significance. The diagonal of the table holds the days that the model gets
# right, a share of 0.5216, and even that flatters it: these are the days that it was fitted to.
#
# For a fair test, fit to the years before 2005 and predict 2005. R's `!train` is `~train`.

# %%
train = Smarket.Year < 2005
later = Smarket[~train]
accuracy = {}


def score(name, guess):
    counts = table(guess=guess, actual=later.Direction)
    accuracy[name] = np.diag(counts).sum() / counts.sum()
    print(f"\n{name}: {accuracy[name]:.4f} right\n{counts}")


two_lags = "Direction ~ Lag1 + Lag2"
for name, formula in {"logit, six predictors": everything, "logit": two_lags}.items():
    logit = glm(formula, Smarket, family="binomial", subset=train)
    score(name, predict(logit, later, type="class"))

print(f"\nAlways guessing Up: {np.mean(later.Direction == 'Up'):.4f} right")
print(predict(logit, {"Lag1": [1.2, 1.5], "Lag2": [1.1, -0.8]}, type="response").round(4).tolist())

# %% [markdown]
# With six predictors the model is right less than half of the time. Keeping just two lags lifts it
# to 0.5595, which is exactly what guessing `Up` every day would have scored. The last line gives
# the chance of a rise after two particular pairs of returns.
#
# ## Linear discriminant analysis
#
# `lda` takes the predictors to be normal within each class, with one covariance for all classes.

# %%
linear = lda(two_lags, Smarket, subset=train)
print(linear)
plot(linear)
plt.show()  # Histograms of the discriminant for Down and Up days, which overlap almost wholly

# %% [markdown]
# The market tends to rise after it has fallen, so both coefficients are negative. But the two
# histograms of the discriminant lie almost on top of each other.
#
# R's `predict` returns a list of `class`, `posterior` and `x`. Here `type=` picks one of them.

# %%
score("LDA", predict(linear, later))
posterior = predict(linear, later, type="posterior")
print(f"\nThe highest chance of a fall on any day: {posterior.Down.max():.4f}")

# %% [markdown]
# The table is that of the logit. The model is never confident: no day's chance of a fall is above
# 0.5202.
#
# ## Quadratic discriminants and naive Bayes
#
# `qda` gives each class its own covariance. `naiveBayes` gives each its own variances, and takes
# the predictors to be independent within a class.

# %%
quadratic = qda(two_lags, Smarket, subset=train)
score("QDA", predict(quadratic, later))

bayes = naiveBayes(two_lags, Smarket, subset=train)
score("naive Bayes", predict(bayes, later))
print(f"\n{bayes}\n")
print(predict(bayes, later, type="raw").head().round(4))

# %% [markdown]
# Both do better, and QDA is right on 0.5992 of the days. Would you trade on that? Hold the
# thought until the last section.
#
# ## Nearest neighbours
#
# As in R, `knn` takes the training predictors, the test predictors and the training classes, and
# returns its guesses at once. It breaks ties at random, so set a seed first.

# %%
lags = Smarket[["Lag1", "Lag2"]]
set_seed(1)
for k in (1, 3):
    score(f"KNN, k = {k}", knn(lags[train], lags[~train], Smarket.Direction[train], k))

# %% [markdown]
# One neighbour is as good as a coin, and three are little better.
#
# ## Who buys caravan insurance?
#
# Neighbours do better on `Caravan`, which has 85 facts about each of 5,822 people. Distance is
# ruled by whichever column has the largest spread, so first put all on one scale. The first 1,000
# people are the test set. A seller cares about one figure: of those whom the model picks, how
# many buy?

# %%
Caravan = load_data("Caravan")
x, bought = scale(Caravan.drop(columns="Purchase")), Caravan.Purchase
set_seed(1)
picks = {f"KNN, k = {k}": knn(x[1000:], x[:1000], bought[1000:], k) for k in (1, 3, 5)}

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FitWarning)  # a few rare policies separate the classes
    buying = glm("Purchase ~ .", Caravan[1000:], family="binomial")

for cut_off in (0.5, 0.25):
    picks[f"logit > {cut_off}"] = predict(buying, Caravan[:1000], type="class", threshold=cut_off)

sales = {name: table(pick, bought[:1000]) for name, pick in picks.items()}
print(f"Of everyone, {np.mean(bought[:1000] == 'Yes'):.3f} buy")
for name, counts in sales.items():
    picked, buyers = counts["Yes"].sum(), counts["Yes", "Yes"]
    print(f"{name:13} picks {picked:2}, of whom {buyers:2} buy: {buyers / picked:.3f}")

# %% [markdown]
# Calling at random finds a buyer 0.059 of the time. Five neighbours raise that to 0.267. The logit
# is useless at the usual cut-off of a half, and the best of all, at 0.333, when it picks everyone
# with more than one chance in four.
#
# We followed the book in scaling all the rows together, which lets the test rows have a small say
# in the distances. `knn("Purchase ~ .", data, k, scale=True)` scales by the training rows alone.
#
# ## Counting cyclists
#
# `Bikeshare` counts the riders in each hour of a year. With sum contrasts, each month's and hour's
# coefficient is its distance from the average, and the last level's is minus the sum of the rest.
# Where R sets `contrasts(Bikeshare$hr)`, write the contrast in the formula.

# %%
Bikeshare = load_data("Bikeshare")
riders = "bikers ~ C(mnth, contr.sum) + C(hr, contr.sum) + workingday + temp + weathersit"
fits = {"linear": lm(riders, Bikeshare), "Poisson": glm(riders, Bikeshare, family="poisson")}
slopes = pd.DataFrame({name: coef(fit) for name, fit in fits.items()})
print(slopes[~slopes.index.str.startswith("C(")].round(3))

plain = lm("bikers ~ mnth + hr + workingday + temp + weathersit", Bikeshare)
print("The contrasts change no fitted value:", np.allclose(fitted(plain), fitted(fits["linear"])))
print(f"The linear model expects fewer than no riders in {np.mean(fitted(plain) < 0):.3f} of hours")

figure, axes = plt.subplots(2, 2, figsize=(8, 5), layout="constrained")
for row, name in zip(axes, fits):
    for ax, factor in zip(row, ("mnth", "hr")):
        effects = slopes[name].filter(like=f"C({factor},")
        levels = np.arange(len(effects) + 1) + (factor == "mnth")
        ax.plot(levels, [*effects, -effects.sum()], "o-", markersize=4)
        ax.set(xlabel="Month" if factor == "mnth" else "Hour", ylabel=f"Effect, {name}")

plt.show()  # Effects of month and hour in both models, with peaks at the two rush hours

# %%
plot(fitted(fits["linear"]), fitted(fits["Poisson"]), xlab="Linear", ylab="Poisson")
plt.axline((0, 0), slope=1, color="black")
plt.show()  # Poisson against linear fitted values, which curve above the diagonal at both ends

# %% [markdown]
# Both models find the rush hours, and fewer riders in the cold and the wet. But the linear one
# expects a negative count in 0.096 of the hours. The Poisson model cannot, since its effects
# multiply, and it expects more riders at both extremes.
#
# ## Was the best classifier just lucky?
#
# We tried seven classifiers on one year and admired the winner. `compare` gives each the same ten
# folds of all five years instead. With a formula, `knn` is a model like the others, and several
# values of `k` are its candidates, among which `compare` chooses inside each fold.

# %%
models = {
    "always the commoner": glm("Direction ~ 1", Smarket, family="binomial"),
    "logit": glm(two_lags, Smarket, family="binomial"),
    "LDA": lda(two_lags, Smarket),
    "QDA": qda(two_lags, Smarket),
    "naive Bayes": naiveBayes(two_lags, Smarket),
    "KNN": knn(two_lags, Smarket, k=range(1, 100, 2)),
}
shuffled = compare(models, cost="misclassification", seed=1)
each_year = rolling_origin(1, time="Year")
forward = compare(models, cost="misclassification", folds=each_year, seed=1)
errors = pd.DataFrame({"ten folds": shuffled.error, "year ahead": forward.error})
print(errors.round(3))
print(f"\nThe standard error of a share of 1,250 tosses: {np.sqrt(0.25 / 1250):.3f}")
print("\nQDA's error, year by year")
print(cv(models["QDA"], folds=each_year).fold_errors.round(3))

# %% [markdown]
# No classifier is as much as one standard error better than always guessing the commoner class.
# The second column is the test that matters to a trader: it predicts each year from the years
# before. There QDA is wrong on 0.506 of the days. Its error of 0.401 in 2005, the last fold, came
# after three years in which it did worse than a coin. So the lags do not call the market, and a
# single test set, consulted seven times, was enough to suggest that they did.
#
# ## Exercises
#
# 1. Repeat the comparison on `Weekly`, with `Lag2` as the only predictor.
# 2. Plot `cv(knn("Purchase ~ .", Caravan, k=range(1, 40), scale=True), cost="auc")`. Why is the
#    error rate a poor guide to `k` when so few people buy?
# 3. Fit `lda("default ~ balance + student", Default)`, and print its cross-validated `confusion`
#    at thresholds of 0.5 and 0.2. How would `prior=[0.5, 0.5]` change the table?
# 4. Use `compare` to judge the linear and Poisson models of `Bikeshare`, with `groups="day"`.
