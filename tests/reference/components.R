source("tests/reference/record.R")
suppressMessages(library(pls))

complete <- na.omit(Hitters)
set.seed(1)
train <- sample(263, 131)
set.seed(3)
wide <- data.frame(matrix(rnorm(30 * 80), 30))
wide$y <- wide$X1 + wide$X2 + rnorm(30)

described <- function(fit, new, ncomp = 3) {
  validated <- !is.null(fit$validation)
  list(
    ncomp = fit$ncomp,
    msep = if (validated) c(MSEP(fit)$val) else NA,
    r2 = c(R2(fit)$val),
    x_explained = unname(cumsum(explvar(fit))),
    train = c(MSEP(fit, estimate = "train")$val),
    test = c(MSEP(fit, newdata = new)$val),
    test_r2 = c(R2(fit, newdata = new)$val),
    coef = c(coef(fit, ncomp = ncomp, intercept = TRUE)),
    predicted = c(predict(fit, new, ncomp = ncomp)),
    scores = c(t(scores(fit)[1:2, 1:3])),
    loadings = c(t(loadings(fit)[1:2, 1:3]))
  )
}

cases <- function(method) {
  run <- function(formula, data, ...) {
    set.seed(2)
    described(mvr(formula, data = data, method = method, ...), na.omit(data)[1:6, ])
  }
  set.seed(2)
  on_subset <- mvr(Salary ~ ., data = complete, method = method, subset = train, scale = TRUE,
                   validation = "CV")
  list(
    scaled = run(Salary ~ ., Hitters, scale = TRUE, validation = "CV"),
    unscaled = run(Salary ~ ., Hitters, validation = "CV", segments = 7),
    plain = run(Apps ~ ., College, ncomp = 6, scale = TRUE),
    loo = run(Sales ~ Price + Age + ShelveLoc + US, Carseats[1:90, ], scale = TRUE,
              validation = "LOO"),
    consecutive = run(medv ~ . - chas, Boston, ncomp = 8, validation = "CV", segments = 4,
                      segment.type = "consecutive"),
    interleaved = run(medv ~ ., Boston, ncomp = 8, scale = TRUE, validation = "CV", segments = 4,
                      segment.type = "interleaved"),
    uncentred = run(medv ~ ., Boston, ncomp = 5, scale = TRUE, center = FALSE, validation = "CV"),
    wide = run(y ~ ., wide, ncomp = 8, scale = TRUE, validation = "CV", segments = 5),
    raw = run(mpg ~ ., data.frame(Auto["mpg"], outer(Auto$horsepower, 1:7, "^")), scale = TRUE,
              validation = "CV"),
    collinear = run(mpg ~ weight + year + both + horsepower, transform(Auto, both = weight + year),
                    ncomp = 3, scale = TRUE, validation = "CV"),
    subset = described(on_subset, complete[1:6, ])
  )
}

record("components", list(pcr = cases("svdpc"), plsr = cases("kernelpls")))
