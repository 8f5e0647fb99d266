# Two-stage least squares, quantile regression, and the basis functions outside a formula.
source("tests/reference/record.R")
suppressMessages({ library(AER); library(quantreg); library(splines) })

Auto$gappy <- ifelse(seq_len(392) %% 7 == 0, NA, Auto$displacement)
Auto$w <- 1 + Auto$year %% 3
errors <- function(v) unname(sqrt(diag(v)))

iv <- function(formula, weighted = FALSE) {
  f <- if (weighted) ivreg(as.formula(formula), data = Auto, weights = w) else
    ivreg(as.formula(formula), data = Auto)
  types <- if (weighted) c("HC0", "HC1") else c("HC0", "HC1", "HC2", "HC3")
  list(formula = formula, weighted = weighted, names = names(coef(f)), coef = unname(coef(f)),
       table = unname(summary(f)$coefficients[, ]), sigma = f$sigma, n = nobs(f),
       robust = sapply(types, function(type) errors(vcovHC(f, type = type)), simplify = FALSE),
       clustered = errors(vcovCL(f, cluster = Auto[names(resid(f)), "year"])),
       predicted = unname(predict(f, Auto[1:5, ])), residuals = unname(head(resid(f))))
}

quantile_fit <- function(formula, tau, weighted = FALSE) {
  f <- if (weighted) rq(as.formula(formula), tau, Auto, weights = w) else
    rq(as.formula(formula), tau, Auto)
  list(formula = formula, tau = tau, weighted = weighted, coef = unname(coef(f)),
       table = unname(suppressWarnings(summary(f, se = "nid"))$coefficients))
}

x <- Auto$weight[1:20]
record("contract", list(
  ivreg = list(
    iv("mpg ~ horsepower | cylinders"),
    iv("log(mpg) ~ horsepower + factor(origin) | gappy + cylinders + factor(origin)"),
    iv("mpg ~ horsepower + year + I(year^2) | . - horsepower + log(weight)"),
    iv("mpg ~ horsepower + year | displacement + acceleration + year", weighted = TRUE)),
  rq = list(
    quantile_fit("mpg ~ weight", 0.9),
    quantile_fit("log(mpg) ~ weight + horsepower + factor(origin)", 0.5),
    quantile_fit("mpg ~ poly(horsepower, 2) + acceleration", 0.02),
    quantile_fit("mpg ~ weight + acceleration", 0.3, weighted = TRUE)),
  bases = list(poly = unname(poly(x, 3)[, ]), ns = unname(ns(x, df = 3)[, ]),
               bs = unname(bs(x, knots = 3500, degree = 2)[, ]), cut = as.character(cut(x, 3)),
               scale = unname(scale(Auto[1:20, c("mpg", "weight")])[, ]))))
