# Analyses of the kinds that the boot package's help pages show, on the data sets that they use.
#
# The data sets are recorded with the answers. They come from the boot package (Angelo Canty and
# Brian Ripley; licence "Unlimited"), which accompanies Davison and Hinkley (1997), Bootstrap
# Methods and their Application, and which credits them to:
#   city, bigcity  Cochran (1977)            gravity  Cressie (1982)
#   aircondit      Cox and Snell (1981)      nuclear  Cox and Snell (1981)
#   frets          Frets (1921)              acme     Simonoff and Tsai (1994)
#   nodal          Brown (1980)
source("tests/reference/record.R")
library(boot)
options(warn = -1)

under <- function(seed, value) {
  set.seed(seed)
  value
}
ends <- function(limits) {
  limits <- rbind(limits)
  c(t(limits[, ncol(limits) - 1:0, drop = FALSE]))
}
kinds <- function(ci) unlist(lapply(ci[intersect(c("normal", "basic", "student", "percent", "bca"), names(ci))], ends))
three <- function(e) c(e$raw, e$rat, e$reg)
first <- function(b) c(b$t0, t(b$t[1:5, ]), colMeans(b$t))

# Growth of cities: a ratio of means.
growth <- function(d, w) weighted.mean(d$x, w) / weighted.mean(d$u, w)
cities <- under(21, boot(city, growth, 499, stype = "w"))
big <- under(22, boot(bigcity, growth, 499, stype = "w"))
L <- empinf(data = city, statistic = growth)

# Two series of measurements of gravity: the gap in means, its variance, and their pivot.
two <- data.frame(g = gravity$g, series = as.integer(gravity$series))
two <- two[two$series > 6, ]
gap <- function(d, w, centre = 0) {
  parts <- sapply(7:8, function(s) {
    share <- w[d$series == s] / sum(w[d$series == s])
    g <- d$g[d$series == s]
    c(sum(share * g), (sum(share * g^2) - sum(share * g)^2) / length(g))
  })
  c(diff(parts[1, ]), sum(parts[2, ]), (diff(parts[1, ]) - centre) / sqrt(sum(parts[2, ])))
}
observed <- gap(two, rep(1, 26))
gaps <- function(seed, R, ...) under(seed, boot(two, gap, R, stype = "w", strata = two$series, centre = observed[1], ...))
uniform <- gaps(23, 499)
pivot_L <- empinf(data = two, statistic = gap, strata = two$series, index = 3, centre = observed[1])
towards <- gaps(24, 499, weights = exp.tilt(pivot_L, lambda = 1.2, strata = two$series)$p)
smoothed <- gaps(25, 299, weights = smooth.f(observed[3], uniform, 3))
tilted <- under(26, tilt.boot(two, gap, c(249, 60, 60), stype = "w", strata = two$series,
                              index = 3, tilt = FALSE, centre = observed[1]))

# Hours between failures of air conditioning: a mean and its variance.
hours <- aircondit$hours
failures <- under(27, boot(hours, function(h, i) c(mean(h[i]), mean((h[i] - mean(h[i]))^2) / 12), 499))
logged <- control(failures, t0 = log(failures$t0[1]), t = log(failures$t[, 1]))

# Costs of nuclear plants: the error in predicting the last, from resampled residuals.
model <- log(cost) ~ date + log(cap) + ne + ct + log(cum.n) + pt
costs <- glm(model, data = nuclear)
errors <- with(glm.diag(costs), res * sd - mean(res * sd))
X <- model.matrix(costs)
miss <- function(e, i, j) sum(X[32, ] * qr.coef(qr(X), fitted(costs) + e[i])) - fitted(costs)[32] - e[j]

# Heads of brothers: a partial correlation.
heads <- under(29, boot(frets, function(d, i) -cov2cor(solve(cov(log(d[i, ]))))[1, 3], 299))

# Excess returns: a studentized slope, tilted to both tails.
slope <- function(d, i, centre) {
  fit <- glm(acme ~ market, data = d[i, ])
  x <- d$market[i] - mean(d$market[i])
  se <- sqrt(sum((x * with(glm.diag(fit), res * sd))^2)) / sum(x^2)
  (coef(fit)[[2]] - centre) / se
}
returns <- acme[c("market", "acme")]
aimed <- under(30, tilt.boot(returns, slope, c(119, 20, 20), alpha = c(0.05, 0.95), tilt = FALSE, centre = 1.1))

# Cancer in the lymph nodes: how often a logistic model is wrong.
nodes <- glm(r ~ stage + xray + acid, binomial, nodal)
wrong <- function(y, p) mean((p > 0.5) != y)

normal_plot <- under(31, boot(two$g, function(g) sort(c(scale(g))), 999, "parametric",
                              ran.gen = function(g, mle) rnorm(26)))
answers <- list(
  "boot: ratio" = first(cities),
  "boot: two samples" = first(uniform),
  "boot: prediction" = first(under(28, boot(errors, miss, 199, m = 1))),
  "boot.array" = c(t(boot.array(under(32, boot(city, function(d, i) cor(d$u[i], d$x), 9, "permutation")), TRUE)) - 1,
                   t(boot.array(cities)[1:4, ])),
  "boot.ci: ratio" = kinds(boot.ci(cities, c(0.9, 0.95))),
  "boot.ci: two samples" = kinds(boot.ci(uniform, type = c("norm", "stud"))),
  "boot.ci: log scale" = kinds(boot.ci(failures, h = log, hdot = function(t) 1 / t)),
  "boot.ci: derived" = kinds(boot.ci(failures, t0 = log(failures$t0[1]), t = log(failures$t[, 1]),
                                     var.t0 = failures$t0[2] / failures$t0[1]^2,
                                     var.t = failures$t[, 2] / failures$t[, 1]^2)),
  "abc.ci" = c(ends(abc.ci(bigcity, corr, conf = c(0.9, 0.95))),
               ends(abc.ci(two, gap, strata = two$series))),
  "norm.ci" = c(ends(norm.ci(t0 = 1.52, var.t0 = var.linear(L))),
                exp(ends(norm.ci(t0 = log(mean(hours)), var.t0 = 1 / 12)))),
  "empinf" = c(L, empinf(cities, type = "reg"), pivot_L, empinf(uniform, t = uniform$t[, 3])),
  "var.linear and k3.linear" = c(var.linear(L), k3.linear(L)),
  "linear.approx" = c(linear.approx(cities)[1:9],
                      linear.approx(big, t0 = log(big$t0), t = log(big$t[, 1]))[1:9]),
  "control" = c(control(failures, bias.adj = TRUE), logged$bias, logged$var, logged$k3),
  "envelope" = with(envelope(normal_plot, level = 0.9), c(t(point), t(overall), err.pt, err.ov)),
  "exp.tilt" = first(towards),
  "imp.moments, imp.prob and imp.quantile" = c(
    three(imp.moments(towards, 3)), three(imp.prob(towards, 3, observed[3])),
    # Sorted first, since otherwise R's raw upper quantiles use the wrong weights.
    three(imp.quantile(alpha = c(0.9, 0.95, 0.99), t = sort(towards$t[, 3]),
                       w = imp.weights(towards)[order(towards$t[, 3])]))),
  "smooth.f" = c(first(smoothed), imp.prob(smoothed, 3, observed[3])$raw),
  "tilt.boot" = c(tilted$theta, colMeans(tilted$t), aimed$theta, aimed$t),
  "jack.after.boot and plot" = c(first(heads), empinf(heads)),
  "cv.glm" = c(cv.glm(nodal, nodes, wrong)$delta, under(33, cv.glm(nodal, nodes, wrong, 11))$delta,
               cv.glm(nuclear, costs)$delta[1]),
  "glm.diag" = unlist(glm.diag(glm(cost ~ date + log(cap), Gamma("log"), nuclear)))
)
record("boot_analyses", list(
  data = list(city = as.list(city), bigcity = as.list(bigcity), gravity = as.list(two),
              aircondit = as.list(aircondit), frets = as.list(frets), acme = as.list(returns),
              nuclear = as.list(nuclear[c("cost", "date", "cap", "ne", "ct", "cum.n", "pt")]),
              nodal = as.list(nodal[c("r", "stage", "xray", "acid")])),
  answers = lapply(answers, function(values) unname(c(values)))
))
