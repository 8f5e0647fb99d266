source("tests/reference/record.R")
library(boot)
library(splines)
options(warn = -1)

cars <- Auto[seq(1, 392, by = 2), ]
cars$thrifty <- cars$mpg > 23
seeded <- function(value) {
  set.seed(2)
  t(value)
}
pairs <- function(formula, family = gaussian, weighted = FALSE) {
  cars$w <- if (weighted) cars$cylinders else 1
  environment(formula) <- environment()
  fit <- function(d, i) coef(eval(bquote(glm(.(formula), family, d, w, subset = .(i)))))
  as.vector(seeded(boot(cars, fit, 12)$t))
}
linear <- lm(mpg ~ weight + year, cars)
refit <- function(y, fit = linear) coef(glm.fit(model.matrix(fit), y, family = family(fit)))
wild <- function(values, prob = NULL, ids = seq_len(196)) {
  one <- function() sample(values, max(ids), TRUE, prob)[ids]
  as.vector(seeded(t(replicate(6, refit(fitted(linear) + resid(linear) * one())))))
}
years <- as.integer(factor(cars$year))
logit <- glm(thrifty ~ acceleration, binomial, cars)
with_variance <- function(variance, family = gaussian) {
  function(d, i) {
    fit <- glm(cylinders ~ acceleration, family, d[i, ])
    c(coef(fit)[2], variance(fit)[2, 2])
  }
}
intervals <- function(statistic, R) {
  set.seed(2)
  ci <- boot.ci(boot(cars, statistic, R), 0.8)
  c(ci$student[4:5], ci$bca[4:5])
}
robust <- function(fit) sandwich::vcovHC(fit, "HC1")
clustered <- function(g, i) {
  rows <- split(seq_len(196), years)[i]
  fit <- lm(mpg ~ weight, cars[unlist(rows), ])
  ids <- rep(seq_along(rows), lengths(rows))
  c(coef(fit)[2], sandwich::vcovCL(fit, ids, type = "HC1")[2, 2])
}

record("boot_glm", list(
  pairs = list(
    splines = pairs(mpg ~ poly(horsepower, 3) + ns(weight, 3) + factor(origin)),
    weighted = pairs(mpg ~ weight + offset(year), weighted = TRUE),
    logit = pairs(thrifty ~ acceleration + year, binomial),
    probit = pairs(thrifty ~ acceleration + year, binomial("probit")),
    counts = pairs(cbind(cylinders, 9 - cylinders) ~ weight, binomial),
    poisson = pairs(cylinders ~ weight + offset(log(year)), poisson, weighted = TRUE),
    Gamma = pairs(mpg ~ weight, Gamma),
    inverse_gaussian = pairs(mpg ~ weight, inverse.gaussian("log"))
  ),
  wild = list(
    rademacher = wild(c(-1, 1)),
    mammen = wild((1 + c(-1, 1) * sqrt(5)) / 2, (sqrt(5) + c(1, -1)) / (2 * sqrt(5))),
    webb = wild(c(-sqrt(3:1 / 2), sqrt(1:3 / 2)), ids = years)
  ),
  simulated_linear = as.vector(seeded(t(sapply(simulate(linear, 6), refit)))),
  simulated_logit = as.vector(seeded(t(sapply(simulate(logit, 6), function(y) refit(as.numeric(y), logit))))),
  intervals = list(
    robust = intervals(with_variance(robust), 299),
    classical = intervals(with_variance(vcov), 99),
    quasipoisson = intervals(with_variance(vcov, quasipoisson), 99),
    poisson = intervals(with_variance(robust, poisson), 99)
  ),
  clustered = {
    set.seed(2)
    ci <- boot.ci(boot(1:13, clustered, 199), 0.8)
    c(ci$student[4:5], ci$bca[4:5])
  }
))
