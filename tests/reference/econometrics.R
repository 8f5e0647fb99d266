# Random econometric jobs on unbalanced panels with gaps and weights, and R's answers to them.
#
#   Rscript tests/reference/econometrics.R                          the recorded sample
#   Rscript tests/reference/econometrics.R 2000 7 wide.json    2000 jobs, from seed 7
#   DIFFERENTIAL=wide.json pytest tests/test_differential_econometrics.py

source("tests/reference/record.R")
suppressMessages(for (p in c("MASS", "AER", "plm", "fixest")) library(p, character.only = TRUE))
options(warn = -1)
setFixest_notes(FALSE)

given <- commandArgs(trailingOnly = TRUE)
jobs <- if (length(given)) as.integer(given[1]) else 300
set.seed(if (length(given)) as.integer(given[2]) else 1)
JOBS_A_TABLE <- 30

one_of <- function(...) { choices <- c(...); choices[[sample(length(choices), 1)]] }
some_of <- function(choices, most) paste(sample(choices, sample(most, 1)), collapse = " + ")
chance <- function(p) runif(1) < p
errors <- function(V) sqrt(diag(as.matrix(V)))

random_panel <- function() {
  units <- one_of(14, 20, 27)
  d <- expand.grid(year = 2000 + seq_len(one_of(5, 7, 9)), unit = seq_len(units))
  if (chance(0.75)) {
    d <- d[runif(nrow(d)) < 0.85 & (d$unit > 1 | d$year == 2002), ]  # the first is a singleton
  }
  n <- nrow(d)
  normal <- function() round(rnorm(n), 2)
  own <- round(rnorm(units), 2)[d$unit]
  d$region <- c("north", "East", "west", "south", "mid")[d$unit %% 5 + 1]
  d$fixed <- round(rnorm(units), 2)[d$unit]
  d$z1 <- normal(); d$z2 <- normal(); d$v <- normal() + round(own / 2, 2)
  d$x <- round(own + d$z1 + 0.6 * d$z2 + normal(), 2)
  d$p <- round(rlnorm(n, 8, 0.4))
  d$gap <- replace(normal(), sample(n, 5), NA)
  d$g <- sample(c("a", "b", "c"), n, TRUE)
  d$w <- round(runif(n, 0.3, 3), 1)
  d$y <- round(2 * own + sin(d$year) + 0.5 * d$x - 0.3 * d$v + normal() * (1 + abs(d$v) / 2), 2)
  d$yes <- as.integer(0.6 * d$v + 0.3 * d$z1 + rlogis(n) > 0)
  d$count <- rnbinom(n, mu = exp(1 + 0.3 * d$v), size = 1.5)
  d$grade <- as.integer(cut(0.7 * d$v + rlogis(n), c(-Inf, -0.7, 0.7, Inf)))
  d <- d[sample(n), ]
  rownames(d) <- NULL
  d
}

TERMS <- c("v", "gap", "log(p)", "g", "I(v^2)", "p", "v:z2")

feols_job <- function(d) {
  lags <- chance(0.25)
  right <- some_of(c(TERMS, "fixed", "z2^2", if (lags) c("l(v, 1)", "d(z2)", "l(y, 1:2)", "f(v)")), 3)
  effects <- one_of("unit", "unit + year", "unit + year", "year + unit", "region^year + unit",
                    "unit + year + g", "region", "unit + region", "")
  iv <- chance(0.3)
  job <- list(formula = paste0("y ~ ", if (!iv) "x + ", right, if (effects != "") " | ", effects,
                               if (iv) one_of(" | x ~ z1", " | x ~ z1 + I(z1^3)")))
  job$vcov <- one_of("iid", "hetero", "~unit", "~unit", "~year", "~region", "~unit + year")
  if (chance(0.35)) job$weights <- "w"
  arguments <- list(as.formula(job$formula), d, panel.id = ~unit + year, fixef.tol = 1e-10,
                    vcov = if (grepl("~", job$vcov)) as.formula(job$vcov) else job$vcov)
  arguments <- c(arguments, if (!is.null(job$weights)) list(weights = ~w))
  fit <- tryCatch(do.call(feols, arguments), error = function(e) NULL)
  # Lags and many effects can leave a short panel next to nothing.
  if (is.null(fit) || nobs(fit) < fit$nparams + 10) return(feols_job(d))
  table <- coeftable(fit)
  job$r <- list(coef = table[, 1], se = table[, 2], p = table[, 4], nobs = nobs(fit),
                hetero = se(fit, vcov = "hetero"), residuals = sum(resid(fit)^2),
                r2 = r2(fit, c("r2", "ar2", if (effects != "") "wr2")))
  if (effects %in% c("unit", "unit + year")) job$r$fixef <- unlist(lapply(fixef(fit), head, 3))
  # With instruments and weights, fixest divides unweighted squares by weighted ones.
  if (iv && !is.null(job$weights)) job$r$r2 <- NULL
  if (!iv) job$r$AIC <- AIC(fit)
  job
}

plm_job <- function(d) {
  job <- list(model = one_of("within", "within", "random", "random", "fd", "between", "pooling"))
  job$effect <- switch(job$model, fd = , pooling = , between = "individual", one_of("individual", "twoways"))
  if (job$model == "within" && chance(0.15)) job$effect <- "time"
  few <- job$model == "random" && job$effect == "twoways"  # it needs more years than terms
  years <- if (job$model %in% c("within", "pooling") && job$effect == "individual") "year"
  right <- if (few) one_of("v", "gap") else some_of(c(TERMS, "fixed", "lag(v)", "diff(z2)", years), 2)
  iv <- job$model != "random" && chance(0.15)
  job$formula <- paste0("y ~ x + ", right, if (iv) paste(" | z1 +", right))
  if (job$model %in% c("within", "pooling") && !iv && chance(0.2)) job$weights <- "w"
  fitted_as <- function(model) {
    arguments <- list(as.formula(job$formula), d, model = model, effect = job$effect, index = c("unit", "year"))
    do.call(plm, c(arguments, if (!is.null(job$weights)) list(weights = d$w)))
  }
  if (!is.null(job$weights)) d <- d[order(d$unit, d$year), ]
  fit <- fitted_as(job$model)
  table <- coef(summary(fit))
  job$r <- list(coef = table[, 1], nobs = nobs(fit))
  # With unbalanced two-way random effects, plm leaves the error's variance out of its covariance.
  if (few && !is.pbalanced(fit)) {
    job$r$se <- table[, 2] * sqrt(ercomp(fit)$sigma2[["idios"]])
    return(job)
  }
  job$r <- c(job$r, list(se = table[, 2], p = table[, 4], r2 = summary(fit)$r.squared))
  if (job$model != "between" && is.null(job$weights)) {
    job$robust <- list(type = one_of("HC0", "HC1", "HC1", "sss", if (!iv) c("HC2", "HC3", "HC4")),
                       method = one_of("arellano", "arellano", "white1", "white2"),
                       cluster = one_of("group", "group", "time"))
    job$r$vcovHC <- errors(do.call(vcovHC, c(list(fit), job$robust)))
  }
  if (job$model == "random") job$r$phtest <- phtest(fitted_as("within"), fit)$statistic
  if (job$model == "within" && !iv && is.null(job$weights)) {
    job$r$pFtest <- pFtest(fit, fitted_as("pooling"))$statistic
    # Unbalanced in two ways, plm's effects have no common reference period.
    if (job$effect != "twoways" || is.pbalanced(fit)) job$r$fixef <- head(as.numeric(fixef(fit)), 3)
  }
  job
}

# What any fit with scores and bread gets. The rows pass for one series.
inference <- function(job, fit, d) {
  rows <- as.integer(rownames(model.frame(fit)))
  V <- vcovHC(fit, type = job$type)
  names <- tail(names(coef(fit)), 2)
  list(coef = coef(fit), se = errors(vcov(fit)), vcovHC = errors(V),
       coeftest = coeftest(fit, V)[, 4], vcovCL = errors(vcovCL(fit, d[rows, job$cluster])),
       NeweyWest = errors(NeweyWest(fit, lag = job$lag, prewhite = job$prewhite)),
       linearHypothesis = tail(unlist(linearHypothesis(fit, paste(names, "= 0"), vcov. = V)[2, ]), 1))
}

with_options <- function(job) {
  job$type <- one_of("HC0", "HC1", "HC2", "HC3", "HC4")
  job$cluster <- if (chance(0.7)) "unit" else c("unit", "year")
  job$prewhite <- chance(0.5)
  if (chance(0.5)) job$lag <- one_of(0:4)
  job
}

# dynlm's functions, for the rows as they stand.
L <- function(x, k = 1) sapply(k, function(j) c(rep(NA, j), x[seq_len(length(x) - j)]))
D <- function(x) x - drop(L(x))

series_job <- function(d) {
  right <- some_of(c(TERMS, "L(y)", "L(y, 2:3)", "L(v, 2)", "d(log(p))", "L(d(gap))"), 3)
  job <- with_options(list(formula = paste(one_of("y", "d(y)"), "~ x +", right)))
  if (chance(0.3)) job$weights <- "w"
  fit <- do.call(lm, list(as.formula(gsub("\\bd\\(", "D(", job$formula)), d,
                          weights = if (!is.null(job$weights)) d$w))
  job$r <- inference(job, fit, d)
  job$r$vif <- suppressMessages(car::vif(fit))
  if (is.null(job$weights)) {
    job$r$diagnostics <- c(bptest(fit)$statistic, bgtest(fit, 2)$statistic, resettest(fit)$statistic)
  }
  job
}

ivreg_job <- function(d) {
  right <- some_of(TERMS, 3)
  job <- with_options(list(formula = sprintf("y ~ x + %1$s | z1 + I(z1^3) + %1$s", right)))
  if (chance(0.3)) {  # AER's leverages ignore weights
    job$weights <- "w"
    job$type <- "HC1"
  }
  fit <- do.call(ivreg, list(as.formula(job$formula), data = d, weights = if (!is.null(job$weights)) d$w))
  job$r <- inference(job, fit, d)
  if (is.null(job$weights)) job$r$instruments <- summary(fit, diagnostics = TRUE)$diagnostics[, 3]
  job
}

likelihood_job <- function(d) {
  job <- with_options(list(fitter = one_of("logit", "probit", "poisson", "glm_nb", "multinom", "polr")))
  left <- switch(job$fitter, logit = , probit = "yes", poisson = , glm_nb = "count", "class")
  job$formula <- paste(left, "~ v +", some_of(c("z1", "gap", "g", "I(v^2)", "v:z2", "log(w)"), 2))
  f <- as.formula(job$formula)
  d$class <- ordered(d$grade)
  exact <- glm.control(epsilon = 1e-13, maxit = 200)
  fit <- switch(job$fitter,
    poisson = glm(f, poisson, d), glm_nb = glm.nb(f, d, control = exact),
    multinom = nnet::multinom(f, d, trace = FALSE, reltol = 1e-15, maxit = 1000),
    polr = polr(f, d, Hess = TRUE, control = list(reltol = 1e-15)), glm(f, binomial(job$fitter), d))
  if (left == "class") {
    job$r <- list(coef = as.vector(t(coef(fit))), se = errors(vcov(fit)), AIC = AIC(fit))
    return(job)
  }
  slopes <- marginaleffects::avg_slopes(fit, variables = "v", numderiv = "richardson")
  job$r <- c(inference(job, fit, d), list(AIC = AIC(fit), avg_slopes = c(slopes$estimate, slopes$std.error)))
  job
}

MAKERS <- list(feols = feols_job, plm = plm_job, series = series_job, ivreg = ivreg_job,
               likelihood = likelihood_job)
answers <- list()
for (k in seq_len(jobs)) {
  if (k %% JOBS_A_TABLE == 1) {
    table <- paste0("table", k)
    answers[[table]] <- as.list(d <- random_panel())
  }
  kind <- sample(names(MAKERS), 1, prob = c(35, 28, 17, 10, 10))
  job <- MAKERS[[kind]](d)
  job$r <- lapply(job$r, function(x) signif(unname(as.vector(x)), 10))
  answers[[paste0("job", k)]] <- c(list(kind = kind, table = table), job)
}

if (length(given)) {
  jsonlite::write_json(answers, given[3], digits = NA, na = "null", auto_unbox = TRUE)
} else {
  record("econometrics", answers)
}
