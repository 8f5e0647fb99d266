# R's answers for the arguments and the specialised calls of the boot package.
source("tests/reference/record.R")
library(boot)
options(warn = -1)
pdf(NULL)

x <- c(3, 1, 4, 1.5, 9, 2.6, 5, 7.7)
g <- c(2, 1, 2, 1, 3, 2, 1, 1)
p <- c(2, 7, 1, 8, 2, 8, 1.8, 3)
P <- rbind(p, rev(p))
cars <- Auto[seq(1, 392, 13), ]
heavy <- as.integer(cars$weight > 3000)
mild <- 1 + cars$mpg / 60

under <- function(seed, value) {
  set.seed(seed)
  value
}
# Each ends with a uniform, which shows that the stream stopped in the right place.
drawn <- function(b) under(11, c(b$t0, t(b$t), runif(1)))
positions <- function(d, i) i - 1
both <- function(d, i, j) c(i, j) - 1
draws <- list()
for (sim in c("ordinary", "balanced")) {
  draws[[sim]] <- drawn(boot(x, positions, 5, sim, weights = p))
  draws[[paste(sim, "equal")]] <- drawn(boot(x, positions, 5, sim, weights = rep(1, 8)))
  draws[[paste(sim, "zero")]] <- drawn(boot(x, positions, 5, sim, weights = p * (x > 1)))
  draws[[paste(sim, "strata")]] <- drawn(boot(x, positions, 5, sim, strata = g, weights = p))
  draws[[paste(sim, "two")]] <- drawn(boot(x, positions, c(3, 4), sim, strata = g, weights = P))
  draws[[paste(sim, "long")]] <- drawn(boot(Auto$mpg, function(d, i) mean(d[i]), 9, sim,
                                            weights = Auto$weight))
}
draws <- c(draws, list(
  "whole multiples" = drawn(boot(x, positions, 9, "balanced", weights = 1:8)),
  simple = drawn(boot(x, positions, 5, weights = p, simple = TRUE)),
  frequencies = drawn(boot(x, function(d, f) f, 5, stype = "f", weights = p)),
  m = drawn(boot(x, both, 5, m = 3)),
  "m strata" = drawn(boot(x, both, 5, m = 3, strata = g)),
  "m each" = drawn(boot(x, both, 5, m = c(2, 1, 2), strata = g)),
  "m none" = drawn(boot(x, both, 5, m = c(2, 0, 0), strata = g)),
  "m frequencies" = drawn(boot(x, function(d, f, j) c(f, j - 1), 5, stype = "f", m = 2)),
  "own simulation" = drawn(boot(x, function(d) mean(d + rnorm(8)), 5, "parametric"))
))

spread <- function(d, i) c(sd(d$mpg[i]) / mean(d$mpg[i]), var(d$mpg[i]) / 2e4, mean(d$weight[i]))
ratio <- function(d, w) sum(w * d$mpg) / sum(w * d$acceleration)
plain <- under(12, boot(cars, spread, 499))
layered <- under(13, boot(cars, spread, 499, strata = heavy))
tilted <- under(14, boot(cars, spread, 499, weights = mild))
mixed <- under(15, boot(cars, spread, c(200, 299), strata = heavy, weights = rbind(mild, 1 / mild)))
L <- empinf(data = cars, statistic = ratio)
levels <- c(0.8, 0.95)

ends <- function(limits) t(limits[, ncol(limits) - 1:0])
kinds <- function(ci) c(sapply(ci[c("normal", "basic", "student", "percent", "bca")], ends))
three <- function(e) c(e$raw, e$rat, e$reg)
moments <- function(e) c(e$bias, e$var, e$k3, e$tL[1:5])
bands <- function(e) c(t(e$point), t(e$overall), unlist(e[3:7]))
diagnostics <- function(fit) unlist(glm.diag(fit))
# jack.after.boot returns nothing, so read the influence values off its horizontal axis.
across <- function(...) {
  seen <<- list()
  trace(graphics::plot.xy, quote(seen[[length(seen) + 1]] <<- xy$x), print = FALSE)
  jack.after.boot(...)
  untrace(graphics::plot.xy)
  seen[[1]]
}
# R's raw quantiles above the median pair t with the wrong weights, unless t comes sorted.
in_order <- function(t, w, alpha = NULL) imp.quantile(t = sort(t), w = w[order(t)], alpha = alpha)
curves <- under(16, matrix(rnorm(399 * 5), 399) %*% chol(0.6 + diag(0.4, 5)))
logs <- log(plain$t[, 1])
log0 <- log(plain$t0[1])

calls <- suppressMessages(list(
  "ci pair" = kinds(boot.ci(plain, levels, index = 1:2)),
  "ci variances" = kinds(boot.ci(plain, levels, var.t0 = 0.002, var.t = plain$t[, 3] / 2e6)),
  "ci derived" = kinds(boot.ci(plain, levels, t0 = log0, t = logs, var.t0 = 0.02,
                               var.t = plain$t[, 2] * 9)),
  "ci scale" = kinds(boot.ci(plain, levels, var.t0 = 0.002, var.t = plain$t[, 2], h = log,
                             hdot = function(t) 1 / t, hinv = exp)),
  "ci L" = ends(boot.ci(layered, levels, "bca", L = L)$bca),
  "empinf data" = L,
  "empinf strata" = empinf(data = cars, statistic = ratio, strata = heavy, eps = 0.01),
  "empinf jack" = empinf(data = cars, statistic = spread, stype = "i", index = 2, strata = heavy),
  "empinf pos" = empinf(data = cars, statistic = ratio, stype = "f", type = "pos"),
  "empinf t" = empinf(plain, t = logs),
  "empinf weights" = empinf(tilted),
  "jack raw" = across(layered, stinf = FALSE),
  "jack t" = across(plain, t = logs),
  "jack empinf" = across(plain, useJ = FALSE),
  "jack L" = across(plain, useJ = FALSE, L = L),
  "jack L strata" = across(layered, useJ = FALSE, L = L),
  "jack inf" = across(under(12, boot(cars, ratio, 499, stype = "w")), useJ = FALSE),
  "linear moments" = c(var.linear(L), k3.linear(L), var.linear(L, heavy), k3.linear(L, heavy)),
  "linear" = linear.approx(layered, index = 2),
  "linear jack" = linear.approx(plain, type = "jack"),
  "linear L" = linear.approx(plain, L, t0 = 2),
  "linear t" = linear.approx(plain, t0 = log0, t = logs),
  "control" = moments(control(plain)),
  "control strata" = moments(control(layered, index = 2)),
  "control t" = moments(control(plain, t0 = log0, t = logs)),
  "control pooled" = control(under(17, boot(cars, function(d, i) ratio(d[i, ], 1), 99)),
                             bias.adj = TRUE),
  "control pooled w" = control(under(17, boot(cars, ratio, 99, stype = "w")), bias.adj = TRUE),
  "norm" = ends(norm.ci(plain, levels, index = 3)),
  "norm variance" = ends(norm.ci(plain, levels, var.t0 = 0.01)),
  "norm L" = ends(norm.ci(conf = levels, t0 = 1.4, L = L, h = log, hdot = function(t) 1 / t,
                          hinv = exp)),
  "norm t" = ends(norm.ci(conf = levels, t0 = log0, t = logs)),
  "abc" = ends(abc.ci(cars, ratio, conf = levels)),
  "abc strata" = ends(abc.ci(cars, ratio, strata = heavy, conf = levels)),
  "abc skewed" = ends(abc.ci(x, function(d, w) c(1, sum(w * d^2)^2), 2, conf = levels, eps = 0.01)),
  "envelope" = bands(envelope(plain)),
  "envelope index" = bands(envelope(plain, level = c(0.8, 0.9), index = c(3, 1))),
  "envelope mat" = bands(envelope(mat = curves, level = 0.87)),
  "envelope ties" = bands(envelope(mat = round(curves, 1), level = 0.9)),
  "frequencies" = t(freq.array(boot.array(layered, TRUE)[1:3, ])),
  "tilt lambda" = sapply(c(-3, 5), function(lambda) {
    with(exp.tilt(L, lambda = lambda, t0 = 2, strata = heavy), c(p, theta))
  }),
  "smooth" = t(smooth.f(c(0.28, 0.36), layered, width = 0.3)),
  "smooth t" = smooth.f(-1, plain, t = logs),
  "smooth weights" = smooth.f(0.3, tilted),
  "weights" = imp.weights(mixed),
  "weights own" = imp.weights(mixed, def = FALSE),
  "weights q" = imp.weights(mixed, q = sqrt(mild)),
  "weights q plain" = imp.weights(plain, q = mild),
  "moments" = three(imp.moments(mixed, 3)),
  "moments plain" = three(imp.moments(plain)),
  "printed" = sapply(1:3, function(k) with(imp.moments(tilted, k), c(rat[1] - tilted$t0[k], sqrt(rat[2])))),
  "prob" = three(imp.prob(mixed, t0 = c(0.25, 0.3, 0.35))),
  "prob original" = three(imp.prob(tilted, 3)),
  "quantile" = three(in_order(mixed$t[, 1], imp.weights(mixed))),
  "quantile own" = three(in_order(mixed$t[, 3], imp.weights(mixed, def = FALSE), c(0.3, 0.5, 0.7))),
  "percentile" = imp.quantile(tilted, c(0.1, 0.9, 0.025, 0.975))$rat,
  "diag gaussian" = diagnostics(glm(mpg ~ weight, data = cars, weights = mild)),
  "diag Gamma" = diagnostics(glm(mpg ~ weight, Gamma("log"), cars)),
  "diag binomial" = diagnostics(glm(I(mpg > 22) ~ acceleration, binomial, cars)),
  "diag quasi" = diagnostics(glm(horsepower ~ weight, quasipoisson, cars))
))

# R's tilts are only near their targets, so both its multiplier and what that reaches are kept.
tilt <- exp.tilt(L, c(1.2, 1.7), 1.4, strata = heavy)
run <- function(...) with(under(18, tilt.boot(cars, spread, ...)), list(t = t[, 1], theta = unname(theta)))
record("boot_package", list(
  draws = draws,
  calls = lapply(calls, function(values) unname(c(values))),
  tilt = list(lambda = tilt$lambda, reached = c(1.4 + tilt$p %*% L)),
  tilt_boot = list(
    exponential = run(c(249, 40, 30)),
    smooth = run(c(249, 40, 30), tilt = FALSE, width = 0.7, strata = heavy),
    balanced = run(c(99, 40), "balanced", alpha = 0.9, tilt = FALSE),
    aimed = run(c(0, 40), theta = 0.4)
  )
))
