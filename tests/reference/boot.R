source("tests/reference/record.R")
library(boot)
options(warn = -1)

x <- c(3, 1, 4, 1.5, 9, 2.6, 5, 7.7)
g <- c(2, 1, 2, 1, 3, 2, 1, 1)
cars <- Auto[1:60, ]

# Each answer ends with a uniform, which shows that the stream stopped in the right place.
then_uniform <- function(b) {
  set.seed(3)
  b <- b
  c(b$t0, t(b$t), runif(1))
}
positions <- function(d, i) i - 1
argument <- function(d, w) w
noisy <- function(d, i) mean(d[i]) + runif(1)
draws <- list()
for (sim in c("ordinary", "balanced", "permutation")) {
  draws[[sim]] <- then_uniform(boot(x, positions, 5, sim = sim))
  draws[[paste(sim, "strata")]] <- then_uniform(boot(x, positions, 5, sim = sim, strata = g))
}
draws <- c(draws, list(
  antithetic = then_uniform(boot(x, positions, 5, sim = "antithetic", L = x)),
  "antithetic by influence" = then_uniform(boot(x, function(d, i) var(d[i]), 6, sim = "antithetic")),
  simple = then_uniform(boot(x, positions, 5, simple = TRUE)),
  "simple strata" = then_uniform(boot(x, positions, 5, simple = TRUE, strata = g)),
  frequencies = then_uniform(boot(x, argument, 5, stype = "f", strata = g)),
  weights = then_uniform(boot(x, argument, 5, stype = "w")),
  "factor strata" = then_uniform(boot(x, positions, 5, strata = factor(g, c(3, 2, 1)))),
  noisy = then_uniform(boot(x, noisy, 5)),
  "noisy simple" = then_uniform(boot(x, noisy, 5, simple = TRUE)),
  "noisy parametric" = then_uniform(boot(x, function(d) mean(d) + runif(1), 5, sim = "parametric",
    ran.gen = function(d, m) rnorm(length(d), m), mle = 2)),
  "one row" = then_uniform(boot(7, function(d, i) d[i], 5)),
  "long permutation" = then_uniform(boot(1:700, function(d, i) sum(d * i), 400, sim = "permutation")),
  blocks = then_uniform(tsboot(x, identity, 4, l = 3, sim = "fixed")),
  "blocks unwrapped" = then_uniform(tsboot(x, identity, 4, l = 3, sim = "fixed", endcorr = FALSE)),
  "blocks longer" = then_uniform(tsboot(x, sum, 4, l = 4, sim = "fixed", n.sim = 13)),
  "blocks noisy" = then_uniform(tsboot(x, function(s) sum(s) + runif(1), 4, l = 3, sim = "fixed")),
  "blocks recoloured" = then_uniform(tsboot(x, sum, 4, l = 3, sim = "fixed",
    ran.gen = function(s, n, a) cumsum(s) + rnorm(n, a), ran.args = 2)),
  "blocks of a frame" = then_uniform(tsboot(cbind(x, g), function(s) sum(s[, 1] * s[, 2]), 4, l = 3, sim = "fixed")),
  model = then_uniform(tsboot(x, function(s) sum(s) + runif(1), 4, sim = "model", n.sim = 5,
    ran.gen = function(s, n, a) rnorm(n, a), ran.args = 2))
))

limits <- function(ci) {
  kinds <- intersect(c("normal", "basic", "student", "percent", "bca"), names(ci))
  lapply(ci[kinds], function(m) as.vector(t(m[, ncol(m) - 1:0, drop = FALSE])))
}
with_variance <- function(d, i) c(mean(d$weight[i]), var(d$weight[i]) / 60)
ratio <- function(d, i) sd(d$mpg[i]) / mean(d$weight[i])
weighted <- function(d, w) sum(d$mpg^2 * w) / sum(d$weight * w)
gappy <- function(d, i) if (sum(i == 1) > 1) NA else ratio(d, i)
run <- function(...) {
  set.seed(5)
  boot(cars, ...)
}
runs <- list(
  regression = run(ratio, 500),
  few = run(ratio, 40),
  strata = run(ratio, 500, strata = cars$origin),
  "few strata" = run(ratio, 40, strata = cars$origin),
  balanced = run(ratio, 300, sim = "balanced"),
  antithetic = run(ratio, 300, sim = "antithetic", L = cars$weight + 1:60 / 100),
  "antithetic by influence" = run(function(d, i) sum(sqrt(i)), 300, sim = "antithetic"),
  weights = run(weighted, 200, stype = "w"),
  frequencies = run(weighted, 200, stype = "f"),
  "few frequencies" = run(weighted, 40, stype = "f"),
  gaps = run(gappy, 500),
  ties = run(function(d, i) median(d$mpg[i]), 999)
)
levels <- c(0.8, 0.95, 0.999)
studentized <- run(with_variance, 499)
inverse <- function(t) 1 / t
record("boot", list(
  draws = draws,
  intervals = lapply(runs, function(b) limits(boot.ci(b, levels))),
  influence = lapply(runs, function(b) unname(empinf(b))),
  jack = unname(empinf(runs$strata, type = "jack")),
  inf = unname(empinf(run(weighted, 2, stype = "w", strata = cars$origin))),
  pos = unname(empinf(runs$strata, type = "pos")),
  studentized = limits(boot.ci(studentized, levels)),
  logged = limits(boot.ci(studentized, levels, h = log, hdot = inverse)),
  logged_and_back = limits(boot.ci(studentized, levels, h = log, hdot = inverse, hinv = exp)),
  stationary_se = {
    set.seed(1)
    sd(tsboot(Weekly$Volume, mean, 20000, l = 12.5, sim = "geom")$t)
  }
))
