# Random jobs at glmnet's default tolerance. test_glmnet_random.py draws the same data for each.
source("tests/reference/record.R")
suppressMessages(library(glmnet))

shapes <- list(c(60, 4), c(150, 12), c(300, 30), c(90, 70), c(50, 150), c(40, 520), c(520, 500))
extras <- c(
  "weights", "offset", "factors", "free", "exclude", "lower", "upper", "raw", "origin", "given",
  "short", "dfmax", "thresh", "dummies", "cv"
)

draw_job <- function(seed) {
  set.seed(seed)
  shape <- sample(shapes, 1, prob = c(4, 4, 4, 3, 3, 3, 0.4))[[1]]
  list(
    seed = seed, family = sample(c("gaussian", "binomial", "poisson"), 1), n = shape[1],
    p = shape[2], alpha = sample(c(1, 1, 1, 0.5, 0.05, 0), 1), rho = sample(c(0, 0.5, 0.9), 1),
    extras = I(extras[runif(length(extras)) < ifelse(extras == "cv", 0.4, 0.17)])
  )
}

arguments <- function(seed, family, n, p, alpha, rho, extras) {
  set.seed(seed)
  x <- sqrt(1 - rho) * matrix(rnorm(n * p), n) + sqrt(rho) * rnorm(n)
  eta <- x[, 1] - x[, 2] + x[, 3] / 2 + rnorm(n)
  y <- list(gaussian = 5 + 20 * eta, binomial = 1 * (eta > 0.3), poisson = floor(exp(1 + eta / 2)))
  if ("dummies" %in% extras) x[, seq(2, p, 2)] <- x[, seq(2, p, 2)] > 0.3
  x <- t((t(x) + rnorm(p) / 2) * exp(rnorm(p)))
  choices <- list(
    weights = list(weights = floor(6 * runif(n)) / 2),
    offset = list(offset = rnorm(n) / 3),
    factors = list(penalty.factor = 0.5 + 2 * runif(p)),
    free = list(penalty.factor = c(0, rep(1, p - 1))),
    exclude = list(exclude = 3),
    lower = list(lower.limits = 0),
    upper = list(upper.limits = 0.3),
    raw = list(standardize = FALSE),
    origin = list(intercept = FALSE),
    given = list(lambda = 10^seq(1, -2, length = 15)),
    short = list(nlambda = 20, lambda.min.ratio = 0.03),
    dfmax = if (alpha == 1) list(dfmax = 8) else list(),
    thresh = list(thresh = 1e-5)
  )
  plain <- list(x = x, y = y[[family]], family = family, alpha = alpha)
  Reduce(modifyList, choices[intersect(extras, names(choices))], plain)
}

answer <- function(job) {
  given <- do.call(arguments, job)
  tuned <- if ("cv" %in% job$extras) do.call(cv.glmnet, c(given, nfolds = 5))
  fit <- if (is.null(tuned)) do.call(glmnet, given) else tuned$glmnet.fit
  size <- abs(as.matrix(fit$beta))
  numbers <- c(
    sum(fit$lambda), sum(fit$dev.ratio), fit$nulldev, sum(abs(fit$a0)), sum(size),
    sum(size[, ncol(size)] * seq_len(job$p)),
    if (!is.null(tuned)) c(tuned$lambda.min, tuned$lambda.1se, mean(tuned$cvm), mean(tuned$cvsd))
  )
  counts <- c(length(fit$lambda), fit$npasses, sum(fit$df))
  list(job = unname(job), counts = counts, numbers = signif(numbers, 9))
}

jobs <- lapply(1:200, draw_job)
record("glmnet_random", list(jobs = suppressWarnings(lapply(jobs, answer))))
