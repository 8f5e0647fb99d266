# sandwich, lmtest, car and AER on Auto, for tests/inference/ and tests/models/test_ivreg.py.
source("tests/reference/record.R")
suppressMessages(library(AER))

d <- transform(Auto, w = 1 + year %% 3, origin = factor(origin))
d$weight <- d$weight / 1000
rownames(d) <- NULL
iv <- mpg ~ weight + year | cylinders + displacement + year
fits <- list(
  lm = lm(mpg ~ weight + year, d),
  weighted = lm(mpg ~ weight + year, d, weights = w),
  logit = glm(I(origin == 1) ~ weight + year, binomial, d),
  gamma = glm(mpg ~ weight + year, Gamma("log"), d, weights = w),
  ivreg = ivreg(iv, data = d),
  weighted_ivreg = ivreg(iv, data = d, weights = w)
)
slopes <- function(v) v[c(5, 6)]  # a variance and a covariance
rows <- function(table) as.vector(t(as.matrix(table)))
figures <- function(test) unname(unlist(test[c("statistic", "parameter", "p.value")]))
ways <- d[c("year", "cylinders")]

answers <- lapply(names(fits), function(name) {
  f <- fits[[name]]
  # AER leaves weights out of the leverages.
  types <- c("const", "HC", "HC1", if (name != "weighted_ivreg") c("HC2", "HC3", "HC4", "HC4m", "HC5"))
  clustered <- intersect(types, c("HC", "HC1", "HC2", "HC3"))
  each <- function(types, make) sapply(types, function(k) slopes(suppressWarnings(make(k))), simplify = FALSE)
  list(
    HC = each(types, function(k) vcovHC(f, k)),
    two_ways = each(clustered, function(k) vcovCL(f, ways, k)),
    multi0 = each(clustered, function(k) vcovCL(f, ways, k, cadjust = FALSE, multi0 = TRUE)),
    by_row = each(clustered, function(k) vcovCL(f, type = k)),
    one_way = slopes(vcovCL(f, d$year)),
    NeweyWest = lapply(list(
      NeweyWest(f), NeweyWest(f, prewhite = FALSE), NeweyWest(f, 2.5, prewhite = 2, adjust = TRUE),
      NeweyWest(f, order.by = d$acceleration), suppressWarnings(NeweyWest(f, 500, prewhite = FALSE))
    ), slopes),
    coeftest = rows(coeftest(f, vcovCL, cluster = d$year)[, ]),
    coefci = rows(coefci(f, "year", 0.9, sandwich)),
    hypothesis = rows(linearHypothesis(f, c("(Intercept) = 1", "2*year + weight = 0"))),
    waldtest = rows(waldtest(f, "year", vcov = sandwich)),
    all_slopes = rows(waldtest(f)),
    delta = rows(deltaMethod(f, "exp(year) / weight^2", vcov. = sandwich(f), rhs = 1)),
    vif = unname(vif(f))
  )
})

f <- lm(mpg ~ weight + log(horsepower) + origin, d)
short <- lm(mpg ~ weight, d[1:40, ])
root <- sqrt(d$w)
scaled <- lm(I(root * mpg) ~ 0 + root + I(root * weight) + I(root * year), d)
u <- fitted(fits$weighted)
two <- ivreg(mpg ~ weight + horsepower + origin | cylinders + displacement + year + origin, data = d)
summarised <- function(s) c(rows(s$diagnostics), s$r.squared, s$adj.r.squared, s$waldtest)

record("inference", c(setNames(answers, names(fits)), list(
  fixed = vcovCL(fits$lm, d[c("year", "origin")], fix = TRUE),
  white = linearHypothesis(f, "origin2 = origin3", white.adjust = TRUE)$F[2],
  sequence = rows(waldtest(f, . ~ . + year, c("origin", "weight"), vcov = vcovHC, test = "Chisq")),
  gvif = rows(vif(f)),
  tests = lapply(list(
    bptest(f), bptest(f, studentize = FALSE), bptest(f, ~ fitted(f) + I(fitted(f)^2)),
    bptest(f, ~ year * origin, data = d),
    bgtest(f), bgtest(f, 3, type = "F"), bgtest(f, 2, fill = NA), bgtest(f, 2, type = "F", fill = NA),
    bgtest(f, order.by = d$acceleration),
    resettest(f), resettest(f, 3), resettest(f, 2, "regressor"), resettest(f, 3, "princomp"),
    dwtest(f), dwtest(f, d$acceleration, "two.sided"), dwtest(short, iterations = 500),
    dwtest(short, d$acceleration[1:40], "less", iterations = 500), dwtest(short, exact = FALSE)
  ), figures),
  robust_reset = figures(resettest(f, vcov = vcovHC))[c(1, 4)],
  # lmtest drops the weights, or in bptest depends on their scale. These are the weighted tests.
  weighted_tests = c(
    ncvTest(fits$weighted, ~ weight + year)$ChiSquare, bgtest(scaled)$statistic,
    dwtest(scaled)$statistic, anova(fits$weighted, update(fits$weighted, . ~ . + I(u^2) + I(u^3)))$F[2]
  ),
  instruments = lapply(list(
    summary(fits$ivreg, diagnostics = TRUE), summary(fits$weighted_ivreg, diagnostics = TRUE),
    summary(two, diagnostics = TRUE), summary(two, vcovHC, diagnostics = TRUE),
    summary(two, NeweyWest, diagnostics = TRUE), summary(two, vcovHC(two), diagnostics = TRUE),
    summary(fits$weighted_ivreg, function(m) vcovCL(m, d$year), diagnostics = TRUE),
    summary(ivreg(mpg ~ weight | cylinders, data = d), diagnostics = TRUE)
  ), summarised),
  normal_wald = summary(two, df = Inf)$waldtest
)))
