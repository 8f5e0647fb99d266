# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---
# %% [markdown]
# # Instruments and their bootstrap
#
# **What does a year of school add to a wage, and how sure can we be?** People who study longer
# differ in ways that we cannot see, so least squares mixes the effect of school with theirs. An
# *instrument* moves schooling and touches the wage in no other way. Card (1995) proposed growing up
# near a four-year college.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from formulacv import (
    boot_fit,
    coef,
    coeftest,
    confint,
    ivreg,
    lm,
    load_data,
    modelsummary,
    rnorm,
    set_seed,
    summary,
)

Card = load_data("Card")
controls = "exper + expersq + black + south + smsa"
fits = {
    "OLS": lm(f"lwage ~ educ + {controls}", Card),
    "four-year": ivreg(f"lwage ~ educ + {controls} | nearc4 + {controls}", Card),
    "two-year": ivreg(f"lwage ~ educ + {controls} | nearc2 + {controls}", Card),
}
print(modelsummary(fits, vcov="HC1", coef_map=["educ"]))

# %% [markdown]
# After the bar come the instrument and every control. Least squares gives 0.074 in log wage for a
# year of school. The four-year college gives 0.132, with a far larger standard error. The last
# column uses a nearby two-year college instead, and gives a return that is hard to believe.
#
# ## Is the instrument strong?
#
# With one instrument, the estimate is a ratio: what the instrument does to the wage, over what it
# does to schooling. The second of these is the *first stage*.

# %%
instruments = {"four-year": "nearc4", "two-year": "nearc2"}
stages = {}
for name, z in instruments.items():
    stages[name] = {
        "on log wage": coef(lm(f"lwage ~ {z} + {controls}", Card))[z],
        "on schooling": coef(lm(f"educ ~ {z} + {controls}", Card))[z],
        "first-stage F": summary(fits[name], "HC1").diagnostics.statistic["Weak instruments"],
    }

stages = pd.DataFrame(stages).T
stages["ratio"] = stages["on log wage"] / stages["on schooling"]
print(stages.round(3))

# %% [markdown]
# A common rule asks for an F above 10. The four-year college passes. The two-year college is
# *weak*: its effect on schooling cannot be told from zero, and we divide by it.
#
# ## The bootstrap
#
# `boot_fit` draws whole rows and repeats both stages. Here it runs four times for each instrument,
# with different seeds.

# %%
runs = {name: [boot_fit(fits[name], seed=s) for s in range(1, 5)] for name in instruments}
errors = pd.DataFrame({name: [b.se["educ"] for b in runs[name]] for name in runs}, range(1, 5))
print("\nBootstrap standard error, by seed")
print(errors.round(3))

figure, axes = plt.subplots(1, 2, figsize=(8, 3), sharey=True, layout="constrained")
for ax, name in zip(axes, runs):
    returns = runs[name][0].t[:, 1]
    ax.hist(returns.clip(-1, 2), bins=np.linspace(-1, 2, 76))
    ax.set(title=f"Near a {name} college", xlabel="Return to a year (the end bars hold the rest)")

plt.show()  # The weak instrument's replicates have long tails on both sides

# %% [markdown]
# With the strong instrument the seeds roughly agree, with each other and with the formula. With the
# weak one they do not. Now and then a resample has a first stage near zero, its estimate is
# enormous, and that one replicate decides the standard error. More replicates do not help: with
# one instrument for one regressor, the estimator has no finite variance. Report quantiles instead.
#
# ## An interval that survives weakness
#
# If the true return is $b$, then `lwage - b * educ` owes nothing to the instrument. Anderson and
# Rubin's test is that regression, and it never divides by the first stage. The values of $b$ that
# it does not reject form a confidence set.

# %%
grid = np.linspace(-2, 2, 201)
intervals, kept = {}, {}
for name, z in instruments.items():
    formula = f"I(lwage - b * educ) ~ {z} + {controls}"
    tests = [coeftest(lm(formula, Card), type="HC1") for b in grid]
    kept[name] = grid[[test.p_value[z] > 0.05 for test in tests]]
    intervals[name, "formula"] = confint(fits[name], type="HC1").loc["educ"]
    intervals[name, "percentile"] = runs[name][0].confint("perc").loc["educ"]

print(pd.DataFrame(intervals).T.round(2))
for name, values in kept.items():
    pieces = np.split(values, np.flatnonzero(np.diff(values) > 0.03) + 1)
    print(f"Anderson-Rubin, {name}:", " and ".join(f"{p[0]:.2f} to {p[-1]:.2f}" for p in pieces))

# %% [markdown]
# For the strong instrument the three answers are close, given the grid's coarse steps. For the
# weak one, the set comes in two pieces that run off both ends of the grid. The data put no bound on
# the return, which the formula's tidy interval hides.
#
# ## Does the bootstrap repair a weak instrument?
#
# To count misses we need the truth, so these data are simulated. The true slope is zero, and the
# regressor shares most of its noise with the error.


# %%
def covers(strength, n=100):
    z, u = rnorm(n), rnorm(n)
    draw = pd.DataFrame({"y": u, "x": strength * z + 0.95 * u + 0.3 * rnorm(n), "z": z})
    fit = ivreg("y ~ x | z", draw)
    limits = {"formula": confint(fit), "percentile": boot_fit(fit, 199).confint("perc")}
    found = {name: pair.loc["x"].prod() < 0 for name, pair in limits.items()}
    return found | {"Anderson-Rubin": coeftest(lm("y ~ z", draw)).p_value["z"] > 0.05}


set_seed(2)
strengths = {"strong": 1, "weak": 0.01}
trials = {name: pd.DataFrame([covers(s) for _ in range(400)]) for name, s in strengths.items()}
coverage = pd.DataFrame({name: 100 * table.mean() for name, table in trials.items()})
print("\nHow often a 95% interval covers the truth, in per cent of 400 samples")
print(coverage.round(0))

# %% [markdown]
# All three do well with a strong instrument. With a weak one, the estimate is drawn towards that of
# least squares, and the formula's interval misses far too often. The percentile interval does much
# better, since extreme replicates widen it, but it has no guarantee and still falls short.
# Anderson and Rubin's test does not depend on the strength at all. None of them checks the other
# assumption, that living near a college changes wages through schooling alone.
#
# ## Exercises
#
# 1. Use both colleges as instruments. What happens to the first-stage F, and what does Sargan's
#    test in `summary(fit, diagnostics=True)` say?
# 2. Regress `IQ` on `nearc4`. Does the answer trouble you? Add the regions of 1966 as controls.
# 3. Replace the bootstrap's standard error by the interquartile range of its replicates. Do the
#    seeds agree now?
# 4. In the simulation, find the strength at which the formula's coverage passes 90%. What is the
#    typical first-stage F there?
