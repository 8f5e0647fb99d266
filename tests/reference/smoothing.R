source("tests/reference/record.R")
suppressMessages(library(gam))

# Horsepower has ties; weight has more distinct values than knots.
cars <- transform(Auto, w = cylinders / 4, zeros = as.numeric(year != 75))
grid <- list(horsepower = c(20, 46, 101.5, 230, 300), weight = c(1000, 2222, 4000, 6000))

splines <- lapply(list(
  list(x = "horsepower"), list(x = "horsepower", cv = TRUE), list(x = "horsepower", df = 6),
  list(x = "weight", w = "w"), list(x = "weight", w = "zeros", cv = TRUE),
  list(x = "weight", spar = 0.7), list(x = "weight", lambda = 0.001, w = "w"),
  list(x = "weight", df = 30, all.knots = TRUE), list(x = "weight", df = 5, nknots = 8),
  list(x = "horsepower", penalty = 1.4, df.offset = 2), list(x = "weight", df = 9, tol = 50),
  list(x = "horsepower", control.spar = list(low = 0.9, high = 1.2, tol = 1e-6))
), function(job) {
  given <- modifyList(job, list(x = cars[[job$x]], y = cars$mpg))
  if (!is.null(job$w)) given$w <- cars[[job$w]]
  fit <- suppressWarnings(do.call(smooth.spline, given))
  at <- function(deriv) predict(fit, grid[[job$x]], deriv = deriv)$y
  list(job = job, figures = c(fit$df, fit$spar, fit$lambda, fit$cv.crit, fit$pen.crit),
       curve = at(0), slope = at(1), bend = at(2),
       table = unname(head(cbind(fit$x, fit$y, fit$w, fit$yin, fit$lev), 3)))
})

new <- transform(cars[c(1, 50, 200), ], horsepower = c(90.5, 140, 200), weight = c(2000, 3000, 4000))
beyond <- transform(new, horsepower = c(20, 140, 300))
additive <- lapply(list(
  c("mpg ~ s(horsepower) + s(weight, 3) + factor(origin)", "gaussian"),
  c("mpg ~ s(log(weight), df = 2.5) + s(year, spar = 0.5) + poly(horsepower, 2)", "gaussian", "w"),
  c("I(origin == 1) ~ s(horsepower, 3) + s(year, 2) + acceleration", "binomial"),
  c("cylinders ~ s(horsepower, 3) + year", "poisson"),
  c("mpg ~ lo(horsepower, span = 0.6) + s(year, 3)", "gaussian", "w")
), function(job) {
  weights <- if (length(job) == 3) cars$w else rep(1, nrow(cars))
  formula <- as.formula(job[1])
  fit <- gam(formula, job[2], cars, weights = weights)
  terms <- predict(fit, type = "terms", se.fit = TRUE)
  tests <- summary(fit)
  list(job = job, figures = c(deviance(fit), fit$null.deviance, fit$df.residual, AIC(fit)),
       coef = unname(coef(fit)), nl_df = unname(sort(fit$nl.df)), residuals = unname(resid(fit)[1:3]),
       predicted = as.vector(predict(fit, if (grepl("lo\\(", job[1])) new else beyond)),
       se = as.vector(predict(fit, type = "response", se.fit = TRUE)$se.fit)[1:3],
       terms = unname(cbind(terms$fit, terms$se.fit)[1:3, ]), constant = attr(terms$fit, "constant"),
       parametric = c(na.omit(tests$parametric.anova[[4]])),
       nonparametric = unname(as.matrix(na.omit(tests$anova))[, -1]))
})

nested <- anova(
  glm(wage ~ age + education, data = Wage), gam(wage ~ s(age, 5) + education, data = Wage),
  gam(wage ~ s(year, 4) + s(age, 5) + education, data = Wage), test = "F"
)
set.seed(1)
folded <- boot::cv.glm(Wage, gam(wage ~ s(year, 4) + s(age, 5) + education, data = Wage), K = 5)

local <- lapply(list(
  list(formula = "mpg ~ horsepower"),
  list(formula = "mpg ~ horsepower + weight", span = 0.5),
  list(formula = "mpg ~ horsepower + weight", degree = 1, normalize = FALSE),
  list(formula = "mpg ~ horsepower", family = "symmetric", surface = "direct"),
  list(formula = "mpg ~ horsepower + weight", family = "symmetric"),
  list(formula = "mpg ~ horsepower", weights = "w", span = 0.4),
  list(formula = "mpg ~ horsepower + weight", weights = "w", surface = "direct")
), function(job) {
  given <- modifyList(job, list(formula = as.formula(job$formula), data = cars))
  if (!is.null(job$weights)) given$weights <- cars$w
  fit <- do.call(loess, given)
  inside <- predict(fit, new, se = TRUE)
  direct <- predict(do.call(loess, modifyList(given, list(surface = "direct"))), beyond)
  list(job = job, figures = c(fit$enp, fit$s, fit$trace.hat, inside$df), fitted = unname(fitted(fit)[1:3]),
       predicted = unname(cbind(inside$fit, inside$se.fit)), beyond = unname(direct[-2]))
})

sizes <- c(4, 49, 50, 61, 199, 200, 799, 800, 3199, 3200, 3232, 1e6)
record("smoothing", list(
  knots = cbind(sizes, sapply(sizes, .nknots.smspl)), splines = splines, additive = additive,
  nested = unname(as.matrix(nested)), delta = folded$delta, local = local
))
