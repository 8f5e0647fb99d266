source("tests/reference/record.R")
suppressMessages({ library(boot); library(splines) })

# Each answer ends with a uniform, which shows that the stream stopped in the right place.
run <- function(formula, data, K = nrow(data), family = gaussian, ...) {
  set.seed(11)
  fit <- do.call(glm, list(formula, family, data))
  result <- suppressWarnings(cv.glm(data, fit, K = K, ...))
  c(result$K, result$delta, runif(1))
}
absolute <- function(y, p) mean(abs(y - p))
Cars <- transform(Auto, w = cylinders - 2)

set.seed(11)
weighted <- c(cv.glm(Cars, glm(mpg ~ weight, data = Cars, weights = w), K = 7)$delta, runif(1))

held_out <- function(formula, data, train) {
  mean((data$mpg - predict(lm(formula, data[train, ]), data))[-train]^2)
}
set.seed(1)
splits <- replicate(4, sample(392, 274), simplify = FALSE)

set.seed(3)
folds <- sample(rep(1:10, length = 392))
fold_errors <- function(formula) sapply(1:10, function(k) held_out(formula, Auto, which(folds != k)))
models <- c(mpg ~ weight, mpg ~ weight + year, mpg ~ ns(weight, 3) + year + factor(origin))
fits <- lapply(models, lm, data = Auto)

record("cross_validation", list(
  leave_one_out = run(mpg ~ poly(horsepower, 3), Auto),
  ten_fold = run(mpg ~ weight * factor(origin), Auto, 10),
  moved_k = run(mpg ~ weight, Auto[1:50, ], 15),
  splines = run(wage ~ ns(age, 4) + education, Wage, 10),
  splines_loo = run(mpg ~ bs(horsepower, df = 5), Auto[1:120, ]),
  absolute = run(mpg ~ horsepower, Auto, 5, cost = absolute),
  logit_loo = run(Direction ~ Lag1 + Lag2, Weekly, family = binomial),
  probit = run(default ~ balance + student, Default, 10, binomial("probit")),
  poisson = run(bikers ~ temp + hr + offset(log(hum + 1)), Bikeshare, 5, poisson),
  gamma = run(mpg ~ weight + year, Auto, 8, Gamma("log")),
  weighted = c(7, weighted),
  validation = sapply(splits, function(train) held_out(mpg ~ poly(horsepower, 2), Auto, train)),
  fold_labels = folds - 1,
  fold_errors = t(sapply(models, fold_errors)),
  aic = sapply(fits, AIC),
  bic = sapply(fits, BIC),
  adjr2 = sapply(fits, function(f) summary(f)$adj.r.squared),
  cp = sapply(fits, function(f) (deviance(f) + 2 * (f$rank - 1) * sigma(fits[[3]])^2) / 392)
))
