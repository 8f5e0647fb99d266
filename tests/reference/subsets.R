source("tests/reference/record.R")
library(leaps)

few <- Salary ~ AtBat + Hits + Walks + CRBI + Division + PutOuts

described <- function(fit, id) {
  s <- summary(fit)
  chosen <- apply(s$which, 1, function(row) paste(names(row)[row], collapse = " "))
  b <- coef(fit, id)
  c(s[c("rss", "rsq", "adjr2", "cp", "bic")],
    list(chosen = unname(chosen), coef = unname(b), names = names(b), vcov = c(vcov(fit, id))))
}

set.seed(1)
x <- rnorm(100)
cubic <- data.frame(x, y = 3 + 2 * x - 3 * x^2 + 0.3 * x^3 + rnorm(100))
set.seed(1)
train <- sample(c(TRUE, FALSE), 263, replace = TRUE)
complete <- na.omit(Hitters)

by_hand <- function(formula, data, folds, nvmax, method) {
  x <- model.matrix(formula, data)
  y <- model.response(model.frame(formula, data))
  errors <- sapply(unique(folds), function(k) {
    fit <- regsubsets(formula, data[folds != k, ], nvmax = nvmax, method = method)
    sapply(1:nvmax, function(size) {
      b <- coef(fit, size)
      sum((y[folds == k] - x[folds == k, names(b)] %*% b)^2)
    })
  })
  rowSums(errors) / nrow(data)
}

record("subsets", list(
  exhaustive = described(regsubsets(Salary ~ ., Hitters, nvmax = 19), 6),
  forward = described(regsubsets(Salary ~ ., Hitters, nvmax = 19, method = "forward"), 7),
  backward = described(regsubsets(Salary ~ ., Hitters, nvmax = 19, method = "backward"), 7),
  seqrep = described(regsubsets(Salary ~ ., Hitters, nvmax = 4, method = "seqrep"), 3),
  nbest = described(regsubsets(Salary ~ ., Hitters, nvmax = 10, nbest = 3), 4),
  forced = described(regsubsets(few, Hitters, force.in = "Walks", force.out = "CRBI"), 2),
  forced_forward = described(
    regsubsets(few, Hitters, force.in = c(1, 3), nvmax = 5, method = "forward"), 1),
  weighted = described(regsubsets(few, complete, weights = rep_len(0:2, 263)), 3),
  no_intercept = described(regsubsets(few, Hitters, intercept = FALSE), 3),
  subset = described(regsubsets(Salary ~ ., complete[train, ], nvmax = 19), 7),
  raw_cubic = described(regsubsets(y ~ poly(x, 10, raw = TRUE), cubic, nvmax = 10), 4),
  raw_horsepower = described(regsubsets(mpg ~ poly(horsepower, 9, raw = TRUE), Auto, nvmax = 9), 2),
  interactions = described(regsubsets(Sales ~ (Price + ShelveLoc + Age + US)^2, Carseats, nvmax = 12), 5),
  cv_forward = by_hand(Salary ~ ., complete, rep_len(1:5, 263), 19, "forward"),
  cv_backward = by_hand(Salary ~ ., complete, rep_len(1:5, 263), 19, "backward"),
  cv_exhaustive = by_hand(Salary ~ ., complete, rep_len(1:5, 263), 19, "exhaustive")
))
