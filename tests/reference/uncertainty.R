# Diebold and Mariano's test, and the bootstrap's estimates of error written out as loops.

source("tests/reference/record.R")
suppressMessages({library(boot); library(forecast)})

# Iterated forecasts of a series from its own lags: an origin in each row, a step in each column.
u <- read.csv("data/USMacro.csv")$unemp
errors <- function(p) t(sapply(100:(length(u) - 4), function(o) {
  past <- embed(u[1:o], p + 1)
  b <- coef(lm(past[, 1] ~ past[, -1]))
  path <- u[1:o]
  for (h in 1:4) path <- c(path, sum(b * c(1, rev(tail(path, p)))))
  u[o + 1:4] - path[o + 1:4]
}))
first <- errors(2); second <- errors(1)
figures <- function(test) unname(c(test$statistic, test$p.value))

# The ingredients of .632+ for a logit's error rate, and for absolute errors.
ingredients <- function(data, fit, y, loss) {
  n <- nrow(data)
  set.seed(3)
  times <- boot.array(boot(1:n, function(d, i) 0, 40))
  predicted <- function(rows) predict(fit(data[rows, ]), data, type = "response")
  losses <- t(apply(times, 1, function(k) loss(y, predicted(rep(1:n, k)))))
  own <- predicted(1:n)
  c(apparent = mean(loss(y, own)), optimism = mean(losses * (1 - times)),
    oob = mean(colSums(losses * (times == 0)) / colSums(times == 0)), gamma = mean(outer(y, own, loss)))
}

record("uncertainty", list(
  dm = lapply(1:4, function(h) figures(dm.test(first[, h], second[, h], h = h))),
  dm_less = figures(dm.test(first[, 2], second[, 2], "less", h = 2, power = 1)),
  dm_mean = figures(dm.test(sqrt(rowMeans(first^2)), sqrt(rowMeans(second^2)), h = 4)),
  logit = ingredients(Carseats, function(d) glm(US ~ Price + Sales + Age, binomial, d),
                      Carseats$US == "Yes", function(y, p) abs(y - p) > 0.5),
  spline = ingredients(Auto, function(d) lm(mpg ~ splines::ns(weight, 6), d), Auto$mpg,
                       function(y, p) abs(y - p))
))
