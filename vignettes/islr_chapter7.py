# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # ISLR's chapter 7 lab: curves, splines and additive models
#
# **How does pay bend with age, and which way of drawing the bend predicts best?** This page works
# through the lab on non-linear models in *An Introduction to Statistical Learning* (second
# edition), with the book's numbers. Then it lets held-out rows judge all the methods. Local
# regression needs `pip install scikit-misc`.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import (
    anova,
    boot_fit,
    coef,
    compare,
    cut,
    cv,
    gam,
    glm,
    lines,
    lm,
    load_data,
    loess,
    plot,
    predict,
    smooth_spline,
    summary,
    table,
    termplot,
)

Wage = load_data("Wage")

# %% [markdown]
# ## Polynomials
#
# `Wage` holds the yearly pay, in thousands of dollars, of 3,000 men. `poly` gives uncorrelated
# combinations of the powers of age. Plain powers have other coefficients, and the same curve.

# %%
quartic = lm("wage ~ poly(age, 4)", Wage)
powers = lm("wage ~ age + I(age^2) + I(age^3) + I(age^4)", Wage)
print(coef(summary(quartic)).round(3))
print(coef(powers).map("{:.4g}".format).to_string())
print("The same curve:", np.allclose(predict(quartic), predict(powers)))

# %% [markdown]
# `lines` draws a fit over the last scatter, shading two standard errors on each side. For a
# logistic fit it finds that band on the logit scale, so that it stays between 0 and 1. The second
# panel is the chance of being among the few who earn over 250.

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
plot(Wage.age, Wage.wage, col="lightgrey", ax=left)
lines(quartic, ax=left)
lines(glm("I(wage > 250) ~ poly(age, 4)", Wage, "binomial"), ax=right)
right.set(xlabel="age", ylabel="Pr(wage > 250)", ylim=(0, 0.2))
plt.show()  # Quartics for the mean wage and for the chance of a high one

# %% [markdown]
# The second band flares at the oldest ages, where there are few men and hardly any high earners.
# Which degree is enough? `anova` tests each against the one before, with or without other terms.

# %%
degrees = anova(*(lm(f"wage ~ poly(age, {d})", Wage) for d in range(1, 6)))
print(degrees)
print(anova(*(lm(f"wage ~ education + poly(age, {d})", Wage) for d in range(1, 4))))

# %% [markdown]
# The square and the cube are needed, the fourth power is borderline at 0.051, and the fifth adds
# nothing.
#
# ## Steps
#
# `cut` splits the range into equal parts. The intercept is the mean of the youngest group, and
# each other coefficient is a group's lead over it.

# %%
print(table(cut(Wage.age, 4)))
steps = lm("wage ~ cut(age, 4)", Wage)
print(coef(summary(steps)).round(2))

# %% [markdown]
# ## Splines
#
# A regression spline joins cubics at knots, and is fitted by `lm`. With `bs` we place the knots.
# `ns` makes a natural spline, which is straight beyond the data; given `df`, either one puts its
# knots at quantiles.
#
# A smoothing spline has a knot at nearly every age, and a penalty on its bending. We can set the
# penalty through the degrees of freedom, or let leave-one-out choose it.

# %%
cubic = lm("wage ~ bs(age, knots = c(25, 40, 60))", Wage)
natural = lm("wage ~ ns(age, df = 4)", Wage)
wiggly = smooth_spline(Wage.age, Wage.wage, df=16)
chosen = smooth_spline(Wage.age, Wage.wage, cv=True)
print(chosen)

# %% [markdown]
# Leave-one-out settles on 6.79 degrees of freedom.
#
# ## Local regression
#
# `loess` fits a small weighted regression near each age. The span is the share of the men who count
# as near, so a wider span is smoother.

# %%
narrow, wide = (loess("wage ~ age", Wage, span=span) for span in (0.2, 0.5))
panels = {
    "Regression splines": {"cubic": cubic, "natural": natural},
    "Smoothing splines": {"16 df": wiggly, "by leave-one-out": chosen},
    "Local regression": {"span 0.2": narrow, "span 0.5": wide},
}
_, axes = plt.subplots(1, 3, figsize=(10, 4), sharey=True, layout="constrained")
for ax, (title, fits) in zip(axes, panels.items()):
    plot(Wage.age, Wage.wage, col="lightgrey", ax=ax)
    for name, fit in fits.items():
        lines(fit, se=False, label=name, ax=ax)
    ax.set(title=title, ylim=(20, 200))
    ax.legend(loc="upper left")

plt.show()  # Six curves that differ little, except among the oldest men

# %% [markdown]
# ## Additive models
#
# An additive model gives each predictor a curve of its own, and adds them up. With regression
# splines that is still `lm`, and `termplot` draws its terms. Smoothing splines, written `s()`, need
# `gam`, whose `plot` does the same.

# %%
by_lm = lm("wage ~ ns(year, 4) + ns(age, 5) + education", Wage)
smooth_year = gam("wage ~ s(year, 4) + s(age, 5) + education", Wage)
_, axes = plt.subplots(2, 3, figsize=(10, 7), layout="constrained")
termplot(by_lm, col="firebrick", ax=axes[0])
plot(smooth_year, ax=axes[1])
plt.show()  # The terms of two additive models: natural splines above, smoothing splines below

# %% [markdown]
# The curve for the year is nearly straight. Compare no year, a straight line and a smooth one.

# %%
no_year = gam("wage ~ s(age, 5) + education", Wage)
straight_year = gam("wage ~ year + s(age, 5) + education", Wage)
years = anova(no_year, straight_year, smooth_year, test="F")
print(years)
print()
print(summary(smooth_year))

# %% [markdown]
# The year matters, with an F of 14.477, but its bend does not, with a p-value of 0.349. The
# summary's last table agrees, and shows that age does need its bend.
#
# `lo()` makes a term from a local regression. With two variables it is a surface, so that the
# effect of age may change over the years.

# %%
local_age = gam("wage ~ s(year, df = 4) + lo(age, span = 0.7) + education", Wage)
surface = gam("wage ~ lo(year, age, span = 0.5) + education", Wage)
_, axes = plt.subplots(1, 2, figsize=(9, 3.8), layout="constrained")
plot(local_age, ax=axes[0], terms="lo(age, span = 0.7)")
plot(surface, ax=axes[1], terms="lo(year, age, span = 0.5)")
plt.show()  # A local regression in age, and the contours of one in year and age

# %% [markdown]
# ## An additive model for high earners
#
# With `family="binomial"` the terms add up on the logit scale. First count the high earners at
# each level of education.

# %%
counts = table(Wage.education, Wage.wage > 250)
print(counts)

# %% [markdown]
# No man without a high-school diploma earns that much. That group's log-odds is minus infinity, so
# `gam` would warn of separation and draw an enormous band. We leave the group out.

# %%
graduates = Wage.education != "1. < HS Grad"
high = gam("I(wage > 250) ~ year + s(age, df = 5) + education", Wage, "binomial", subset=graduates)
plot(high)
plt.show()  # The log-odds of a high wage depend far more on age and education than on the year

# %% [markdown]
# ## What resampling adds
#
# The lab picked most of its degrees of freedom by hand. Give several, and `cv` scores each. Every
# fold places its own knots and finds its own penalty.

# %%
by_df = cv(gam("wage ~ year + s(age, 1:8) + education", Wage), K=10, seed=1)
print(by_df.error.round(1).to_string())

# %% [markdown]
# A straight line in age is clearly too stiff, and from 4 degrees of freedom on the error is flat.
# So the lab's 5 was a sound choice. And which *method* is best? F tests cannot rank a spline
# against a local regression, but shared folds can.

# %%
methods = {"steps": steps, "quartic": quartic, "natural spline": natural}
methods |= {"smoothing spline": chosen, "loess": wide, "additive": straight_year}
contest = compare(methods, K=10, seed=1)
print(contest.table[["train", "cv", "diff", "diff_se"]].round(1))

# %% [markdown]
# Four smooth curves in age come within a fraction of one percent of each other. Steps do worse.
# The large gain comes from more predictors, and not from a cleverer curve.
#
# Last, R gives a smoothing spline no standard errors. The bootstrap does, and since each resample
# repeats the search for the penalty, they allow for that choice too.

# %%
ages = pd.Series([20, 40, 60, 80], index=[20, 40, 60, 80])
b = boot_fit(chosen, R=500, statistic=lambda fit: predict(fit, ages), seed=1)
spread = pd.DataFrame({"wage": predict(chosen, ages), "se": b.se}).rename_axis("age")
print(spread.round(1))

# %% [markdown]
# The curve is several times less certain at 80 than at 40, which is why the methods part ways
# there.
#
# ## Exercises
#
# 1. Use `compare` to choose the number of steps in `cut(age, k)`. Can any number match the splines?
# 2. Cross-validate `loess("wage ~ age", Wage, span=[0.2, 0.35, 0.5, 0.75, 1])`. Was either of the
#    lab's spans a good one?
# 3. Does `surface` predict better than `straight_year`? Look at the `diff_se` of their comparison.
# 4. Bootstrap `fit.df` for `chosen`. How well do the data fix the flexibility, and why does the
#    curve vary so much less?
