source("tests/reference/record.R")
suppressMessages(library(glmnet))

hitters <- na.omit(Hitters)
x <- model.matrix(Salary ~ ., hitters)[, -1]
y <- hitters$Salary
high <- as.numeric(y > 425)
count <- hitters$HmRun
few <- x[, c("AtBat", "Hits", "Walks", "Years", "CHits", "DivisionW", "PutOuts", "Errors")]
w <- rep_len(c(1, 2, 0.5, 0, 3), 263)
shift <- log(hitters$Years) / 4
set.seed(3)
wide <- matrix(rnorm(40 * 600), 40)
wide_y <- wide[, 1] - wide[, 2] + rnorm(40)

# The length of a path, and five points along it.
path <- function(...) {
  fit <- suppressWarnings(glmnet(...))
  at <- unique(round(seq(1, length(fit$lambda), length = 5)))
  list(
    length = length(fit$lambda), at = I(at - 1), lambda = I(fit$lambda[at]), df = I(fit$df[at]),
    dev_ratio = I(fit$dev.ratio[at]), nulldev = fit$nulldev, npasses = fit$npasses,
    coef = signif(unname(head(as.matrix(coef(fit))[, at, drop = FALSE], 20)), 9)
  )
}

tuned <- function(...) {
  set.seed(1)
  fit <- suppressWarnings(cv.glmnet(...))
  at <- round(seq(1, length(fit$lambda), length = 6))
  list(
    at = at - 1, cvm = fit$cvm[at], cvsd = fit$cvsd[at], nzero = unname(fit$nzero[at]),
    chosen = c(fit$lambda.min, fit$lambda.1se), next_uniform = runif(1)
  )
}

lab <- function() {
  grid <- 10^seq(10, -2, length = 100)
  set.seed(1)
  train <- sample(263, 131)
  lapply(c(ridge = 0, lasso = 1), function(alpha) {
    fit <- glmnet(x[train, ], y[train], alpha = alpha, lambda = grid)
    set.seed(1)
    best <- cv.glmnet(x[train, ], y[train], alpha = alpha)$lambda.min
    errors <- colMeans((predict(fit, x[-train, ], s = c(4, 1e10, 1e12, 0, best)) - y[-train])^2)
    whole <- glmnet(x, y, alpha = alpha, lambda = grid)
    list(
      best = best, errors = unname(errors), at_50 = as.vector(coef(whole, s = 50)),
      nonzero = I(predict(whole, type = "nonzero", s = best)[[1]] - 1)
    )
  })
}

factors <- c(0, 2, 1, 1, 0.5, 1, 1, 3)
record("glmnet", list(
  paths = list(
    lasso = path(x, y),
    ridge = path(x, y, alpha = 0),
    elastic_net = path(x, y, alpha = 0.3),
    given = path(x, y, lambda = c(1, 300, 0, 20)),
    short = path(x, y, nlambda = 12, lambda.min.ratio = 0.05),
    least_ratio = path(x, y, lambda.min.ratio = 1e-9),
    converged = path(few, y, thresh = 1e-16, maxit = 1e8),
    weighted_offset = path(few, y, alpha = 0.5, weights = w, offset = 100 * shift),
    raw_units = path(few, y, alpha = 0.5, standardize = FALSE),
    raw_units_ridge = path(few, y, alpha = 0, standardize = FALSE),
    no_intercept = path(few, y, alpha = 0.5, intercept = FALSE),
    factors = path(few, y, penalty.factor = factors, exclude = 3),
    factors_ridge = path(few, y, alpha = 0, penalty.factor = factors),
    limits = path(few, y, lower.limits = 0, upper.limits = 2),
    binomial = path(few, high, "binomial"),
    binomial_ridge = path(few, high, "binomial", alpha = 0, penalty.factor = factors),
    binomial_weighted_offset = path(few, high, "binomial", weights = w, offset = shift),
    binomial_no_intercept = path(few, high, "binomial", intercept = FALSE),
    poisson = path(few, count, "poisson"),
    poisson_weighted_offset = path(few, count, "poisson", alpha = 0.5, weights = w, offset = shift),
    wide = path(wide, wide_y),
    wide_ridge = path(wide, wide_y, alpha = 0),
    wide_nearly_ridge = path(wide, wide_y, alpha = 0.02),
    wide_binomial = path(wide, wide_y > 0, "binomial", alpha = 0.5),
    wide_binomial_ridge = path(wide, wide_y > 0, "binomial", alpha = 0)
  ),
  cut_short = list(
    gaussian = path(x, y, maxit = 1000),
    binomial = path(few, high, "binomial", maxit = 100),
    poisson = path(few, count, "poisson", maxit = 100),
    dfmax = path(wide, wide_y, lambda = c(1, 0.5, 0.01), dfmax = 2)
  ),
  exact = as.matrix(coef(glmnet(x, y), s = c(3, 0), exact = TRUE, x = x, y = y)),
  tuned = list(
    lasso = tuned(x, y),
    ridge = tuned(x, y, alpha = 0),
    given = tuned(x, y, lambda = 10^seq(3, -1, length = 20), nfolds = 5),
    mae_weighted = tuned(few, y, weights = w, type.measure = "mae"),
    deviance_offset = tuned(few, y, offset = 100 * shift, type.measure = "deviance"),
    foldid = tuned(few, y, foldid = pmin(hitters$Years, 7)),
    ungrouped = tuned(few, y, weights = w, grouped = FALSE),
    tiny_folds = tuned(few[1:30, ], y[1:30], nfolds = 15),
    binomial = tuned(few, high, family = "binomial"),
    binomial_class = tuned(few, high, family = "binomial", type.measure = "class"),
    binomial_mse = tuned(few, high, family = "binomial", type.measure = "mse", weights = w),
    binomial_mae = tuned(few, high, family = "binomial", type.measure = "mae", offset = shift),
    binomial_auc = tuned(few, high, family = "binomial", type.measure = "auc"),
    weighted_auc = tuned(few, high, family = "binomial", type.measure = "auc", weights = w),
    poisson = tuned(few, count, family = "poisson", offset = shift),
    poisson_mse = tuned(few, count, family = "poisson", type.measure = "mse"),
    poisson_mae = tuned(few, count, family = "poisson", type.measure = "mae", weights = w),
    wide = tuned(wide, wide_y)
  ),
  counts = tuned(few[, -(1:2)], cbind(x[, "AtBat"] - x[, "Hits"], x[, "Hits"]), family = "binomial"),
  lab = lab()
))
