# Simulated responses, resampled time series, and resamples drawn one after another.
source("tests/reference/record.R")
suppressMessages({ library(boot); library(sandwich) })

# The value under a seed, and the uniform number that follows it.
seeded <- function(seed, value) {
  set.seed(seed)
  list(value = unname(value), after = runif(1))
}

cars <- Auto[seq(1, 392, by = 7), ]
cars$w <- 1 + cars$year %% 3
cars$thrifty <- factor(ifelse(cars$mpg > 23, "yes", "no"))
cars$lost <- cars$year - 40
cars$share <- cars$cylinders / cars$year
fits <- list(
  linear = lm(mpg ~ weight, cars),
  weighted = lm(mpg ~ weight, cars, weights = w),
  logit = glm(thrifty ~ acceleration, binomial, cars),
  counts = glm(cbind(horsepower, lost) ~ weight, binomial, cars),
  shares = glm(share ~ weight, binomial, cars, weights = year),
  small_poisson = glm(cylinders ~ weight, poisson, cars),
  large_poisson = glm(horsepower ~ weight, poisson, cars),
  gamma = glm(mpg ~ weight, Gamma("log"), cars),
  weighted_gamma = glm(mpg ~ weight, Gamma, cars, weights = w))
as_numbers <- function(y) if (is.factor(y)) 1 * (y == "yes") else if (is.matrix(y)) y[, 1] else y
simulated <- function(fit) seeded(3, sapply(simulate(fit, 3), as_numbers))
refitted <- function(fit) seeded(5, t(sapply(simulate(fit, 4), function(y) {
  coef(glm(y ~ weight, family(fit), cbind(cars, y = I(y)), weights = weights(fit)))
})))

x <- Weekly$Volume[1:23]
series <- function(seed, ...) seeded(seed, tsboot(..., statistic = function(s) s)$t)
recolour <- function(e, n, level) level + cumsum(e) + rnorm(n)

# The Monte Carlo vignette.
errors <- list(normal = rnorm, exponential = function(n) rexp(n) - 1,
               lognormal = function(n) rlnorm(n) - exp(0.5))
rejections <- function(low, high) 100 * c(mean(low), mean(high), mean(low | high))
size <- function(draw) {
  set.seed(1)
  t <- replicate(10000, t.test(draw(20))$statistic)
  rejections(t < -2.093, t > 2.093)
}
three_tests <- function(y) {
  b <- boot(y - mean(y), function(y, i) mean(y[i]) / c(1, sd(y[i]) / sqrt(20)), 199)
  means <- sort(b$t[, 1])[c(5, 195)] + mean(y)
  pivots <- sort(b$t[, 2])[c(5, 195)]
  own <- t.test(y)$statistic
  c(own < -2.093, means[2] < 0, own < pivots[1], own > 2.093, means[1] > 0, own > pivots[2])
}
repaired <- function(draw) {
  set.seed(2)
  rejects <- replicate(2000, three_tests(draw(20)))
  sapply(1:3, function(k) rejections(rejects[k, ], rejects[k + 3, ]))
}

record("simulation", list(
  sizes = c(sapply(errors, size)),
  repaired = c(sapply(errors[-1], repaired)),
  simulate = lapply(fits, simulated),
  parametric = lapply(fits[c("shares", "large_poisson", "gamma")], refitted),
  series = list(
    stationary = series(1, x, R = 5, l = 4, sim = "geom"),
    short_blocks = series(2, x, R = 3, l = 1, sim = "geom"),
    longer = series(3, x, R = 4, l = 20.5, sim = "geom", n.sim = 60, orig.t = FALSE),
    recoloured = series(4, x, R = 3, l = 5, sim = "geom", n.sim = 30, orig.t = FALSE,
                        ran.gen = recolour, ran.args = 7),
    modelled = series(5, x, R = 3, sim = "model", orig.t = FALSE, ran.gen = recolour, ran.args = 1),
    scrambled = series(6, x, R = 3, sim = "scramble"),
    scrambled_even = series(7, x[-1], R = 3, sim = "scramble"),
    scrambled_ties = series(8, round(x, 2), R = 3, sim = "scramble", norm = FALSE)),
  replicate = seeded(9, t(replicate(4, { e <- rexp(5); c(mean(e), max(e) > 2) }))),
  one_after_another = list(
    rows = seeded(10, vcovBS(fits$linear, R = 30)),
    clusters = seeded(11, vcovBS(fits$linear, cluster = ~year, R = 30)),
    wild = seeded(12, vcovBS(fits$linear, cluster = ~year, R = 30, type = "wild")))))
