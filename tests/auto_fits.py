"""The fits that reference/inference.R tests."""

from formulacv import glm, ivreg, lm, load_data

D = load_data("Auto").assign(
    w=lambda d: 1 + d.year % 3,
    origin=lambda d: d.origin.astype("category"),
    weight=lambda d: d.weight / 1000,
)
F, IV = "mpg ~ weight + year", "mpg ~ weight + year | cylinders + displacement + year"
FITS = {
    "lm": lm(F, D),
    "weighted": lm(F, D, weights="w"),
    "logit": glm("I(origin == 1) ~ weight + year", D, "binomial"),
    "gamma": glm(F, D, "Gamma", "log", weights="w"),
    "ivreg": ivreg(IV, D),
    "weighted_ivreg": ivreg(IV, D, weights="w"),
}
WITH_A_FACTOR = lm("mpg ~ weight + log(horsepower) + origin", D)
