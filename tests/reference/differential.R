# Random models on awkward data, with everything that R says about them.
#
#   Rscript tests/reference/differential.R                          the recorded sample
#   Rscript tests/reference/differential.R 2000 7 wide.json    2000 models, from seed 7
#   DIFFERENTIAL=wide.json pytest tests/test_differential.py
#
# About one model in a thousand differs, where an iteration fails to converge in both.

source("tests/reference/record.R")
suppressMessages({library(splines); library(sandwich); library(boot)})
options(warn = -1)

given <- commandArgs(trailingOnly = TRUE)
models <- if (length(given)) as.integer(given[1]) else 120
set.seed(if (length(given)) as.integer(given[2]) else 1)
MODELS_A_TABLE <- 20

one_of <- function(...) { choices <- c(...); choices[[sample(length(choices), 1)]] }
chance <- function(p) runif(1) < p
with_gaps <- function(x) replace(x, sample(length(x), 4), NA)

random_table <- function() {
  n <- one_of(40, 60, 75, 100, 140)
  normal <- function() round(rnorm(n), 3)
  d <- data.frame(x = normal(), z = normal(), p = round(rlnorm(n, 1, 0.5), 2))
  d$k <- sample(8, n, TRUE, prob = c(6, 3, 2, 2, 1, 1, 1, 2))
  d$big <- round(1e9 + 1e8 * rnorm(n))
  d$tiny <- as.numeric(sprintf("%.3e", 1e-8 * rnorm(n)))
  d$year <- sample(1990:2020, n, TRUE)
  d$near <- round(d$x + 1e-4 * rnorm(n), 7)
  d$twin <- round(2 * d$x - d$z, 3)
  d$gap <- with_gaps(normal())
  d$`net pay` <- normal()
  d$x.1 <- normal()
  d$g <- factor(sample(c("lo", "mid", "hi"), n, TRUE), c("lo", "unused", "mid", "hi"))
  d$h <- sample(c("no", "Yes", "maybe"), n, TRUE)
  d$rare <- sample(c(rep(c("A", "b"), length.out = n - 3), "C", "C", "d"))
  d$o <- ordered(sample(c("S", "M", "L", "XL"), n, TRUE), c("S", "M", "L", "XL"))
  d$b <- runif(n) < 0.5
  d$bgap <- with_gaps(runif(n) < 0.5)
  d$hgap <- with_gaps(sample(c("u", "v"), n, TRUE))
  d$firm <- sample(12, n, TRUE)
  d$w <- round(runif(n, 0.2, 3), 2)
  d$w0 <- sample(0:3, n, TRUE, prob = c(1, 4, 3, 2))
  d$wgap <- with_gaps(sample(3, n, TRUE))
  d$shift <- round(runif(n, 0, 0.2), 3)
  d$trials <- sample(2:9, n, TRUE)
  signal <- 0.5 * d$x - 0.3 * d$z + 0.4 * d$b
  d$y <- round(signal + rnorm(n), 3)
  d$ygap <- with_gaps(round(1e6 * (3 + signal + rnorm(n))))
  d$size <- round(rgamma(n, 12, 12 / exp(1 + 0.2 * signal)), 3)
  d$count <- rpois(n, exp(1.8 + 0.3 * signal))
  d$sold <- factor(ifelse(runif(n) < plogis(signal), "yes", "no"))
  d$wins <- rbinom(n, d$trials, plogis(signal - 0.5))
  d
}

# Terms whose values R, too, carries over from the fit to new rows.
PLAIN <- c("x", "z", "p", "k", "g", "h", "b", "o")
FANCY <- c(
  "big", "tiny", "year", "near", "twin", "gap", "`net pay`", "x.1", "rare", "bgap", "hgap",
  "log(p)", "sqrt(p)", "exp(x/2)", "abs(z)", "log(p, 2)", "log1p(k)", "I(x^2)", "I(k^3)",
  "I(x * z)", "I(1/p)", "I(-x^2 + z)", "I(year^2)", "I(k%%3)", "I(k%/%2)", "I(x > 0)",
  "I(gap > 0 | b)", "I(!b & z < 0.5)", "I((x > 0) + (z > 0))", "I(h == \"no\")", "I(o >= \"L\")",
  "I(k %in% c(1, 3))", "I(k %in% 2:4)", "is.na(gap)", "ifelse(x > 0, z, 0)", "round(p)",
  "ifelse(b, \"on\", \"off\")", "pmin(x, 0.5)", "pmax(x, z, 0)", "as.numeric(o)", "as.numeric(b)",
  "factor(k)", "as.factor(b)", "factor(k > 2)", "factor(h, levels = c(\"Yes\", \"no\", \"maybe\"))",
  "relevel(g, ref = \"hi\")", "ordered(pmin(k, 4))", "cbind(x, z)", "cbind(p, p^2)",
  "poly(x, 2)", "poly(p, 3)", "poly(year, 4)", "poly(big, 2)", "poly(tiny, 3)", "poly(k, degree = 2)",
  "poly(z, 3, raw = TRUE)", "poly(gap, 2, raw = TRUE)", "poly(x, z, degree = 2)", "scale(p)",
  "scale(gap)", "scale(big, scale = FALSE)", "scale(k, center = FALSE)", "bs(x, df = 4)",
  "bs(p, degree = 1, knots = 3)", "bs(gap, df = 5)", "bs(k, df = 4, degree = 2)", "bs(z)",
  "ns(x, 3)", "ns(k, df = 4)", "ns(year, knots = c(2000, 2010))", "ns(gap, df = 2)", "ns(big, 2)",
  "ns(z, df = 3, Boundary.knots = c(-1, 1))", "cut(x, c(-Inf, -0.5, 0.5, Inf))",
  "cut(k, c(1, 2, 5, 8), include.lowest = TRUE)", "cut(p, c(0, 2.5, 100), right = FALSE)"
)
# R computes these afresh on new rows, where we keep what the fit learned.
RECOMPUTED <- c(
  "I(x - mean(x))", "I(p > median(p))", "I(z/sd(z))", "I(k/max(k))", "cut(p, 3)", "cut(year, 4)",
  "cut(big, 2)", "cut(x, quantile(x), include.lowest = TRUE)", "I(scale(p)^2)",
  "pmin(p, quantile(p, 0.9))"
)

random_variable <- function() {
  one_of(if (chance(0.5)) PLAIN else if (chance(0.92)) FANCY else RECOMPUTED)
}

random_piece <- function() {
  v <- replicate(3, random_variable())
  if (chance(0.62)) return(v[1])
  shape <- one_of(
    "%s:%s", "%s:%s", "%s * %s", "%s * %s", "%s/%s", "%s %%in%% %s", "(%s + %s + %s)^2",
    "(%s + %s):%s", "%s:%s:%s", "%1$s * %2$s - %1$s", "%s/(%s + %s)", "%1$s + %2$s:%1$s"
  )
  sprintf(shape, v[1], v[2], v[3])
}

LINKS <- list(
  gaussian = c("identity", "log", "inverse"), poisson = c("log", "log", "sqrt", "identity"),
  binomial = c("logit", "logit", "probit", "cloglog", "cauchit", "log"),
  Gamma = c("inverse", "log", "identity"), inverse.gaussian = c("1/mu^2", "log", "inverse"),
  quasibinomial = c("logit", "probit"), quasipoisson = c("log", "sqrt")
)

random_model <- function(d) {
  m <- list(family = one_of(rep("lm", 5), "binomial", "binomial", "poisson", names(LINKS)))
  if (m$family != "lm") m$link <- one_of(LINKS[[m$family]])
  left <- switch(sub("quasi", "", m$family),
    lm = one_of("y", "y", "ygap", "log(size)", "y - z", "I(y > 0)"),
    binomial = one_of("sold", "sold", "y > 0", "cbind(wins, trials - wins)", "wins/trials"),
    poisson = "count", "size"
  )
  right <- paste(replicate(one_of(1, 2, 2, 3), random_piece()), collapse = " + ")
  if (chance(0.15)) right <- sprintf(one_of("0 + %s", "%s - 1", "-1 + %s"), right)
  if (chance(0.1)) right <- paste(right, one_of("+ offset(shift)", "+ offset(log(trials)/20)"))
  m$formula <- paste(left, "~", right)
  if (left == "wins/trials") m$weights <- "trials" else if (chance(0.35)) {
    m$weights <- one_of(if (m$family != "binomial") "w", "w0", "wgap", "trials")
  }
  if (chance(0.1)) m$offset <- "shift"
  if (chance(0.12)) m$subset <- sample(nrow(d), nrow(d) - 5, replace = chance(0.5))
  m$change <- one_of(". ~ . + x.1", ". ~ . - x", "~ . + b:z", ". ~ . - 1", ". ~ p + .", ". ~ 1")
  m$K <- one_of(2, 5, 10, if (nrow(d) <= 60) nrow(d))
  m$seed <- sample(1000, 1)
  m
}

fit_model <- function(m, d, subset = m$subset) {
  arguments <- list(as.formula(m$formula, globalenv()), data = d, subset = subset)
  for (name in c("weights", "offset")) if (!is.null(m[[name]])) arguments[[name]] <- as.name(m[[name]])
  if (m$family != "lm") arguments$family <- get(m$family)(link = m$link)
  do.call(if (m$family == "lm") "lm" else "glm", arguments)
}

# Two numbers that stand for a long vector: its length as a norm, and one projection.
digest <- function(x) { x[!is.finite(x)] <- 0; c(sqrt(sum(x^2)), sum(x * sin(seq_along(x)))) }
errors <- function(v) sqrt(diag(v))
attempt <- function(value) tryCatch(suppressMessages(value), error = function(e) NULL)

# NULL if any fit on the way was in trouble.
if_regular <- function(value) {
  regular <- TRUE
  value <- attempt(withCallingHandlers(value, warning = function(w) {
    if (grepl("glm.fit|rank-deficient|step size", conditionMessage(w))) regular <<- FALSE
  }))
  if (regular) value
}

cross_validated <- function(m, d, fit) {
  # cv.glm needs complete rows, and a glm.
  d <- d[rownames(model.frame(fit)), ]
  if (m$family == "lm") m[c("family", "link")] <- list("gaussian", "identity")
  fit <- fit_model(m, d)
  set.seed(m$seed)
  delta <- if_regular(cv.glm(d, fit, K = m$K)$delta)
  # A quasi family is silent about separation, so its plain twin is asked.
  if (m$family == "quasibinomial" && is.null(cross_validated(replace(m, "family", "binomial"), d, fit))) return(NULL)
  delta
}

answers <- function(m, d) {
  fit <- attempt(fit_model(m, d))
  if (is.null(fit)) return(list(fails = TRUE))
  x <- model.matrix(fit)
  if (!fit$rank) return(NULL)
  if (ncol(x) > nrow(x) / 2 && chance(0.8) || ncol(x) > 40) return(NULL)
  a <- list(names = I(colnames(x)), rows = nrow(x), matrix = apply(x, 2, digest))
  is_lm <- m$family == "lm"
  kept <- !is.na(coef(fit))
  triangle <- qr.R(fit$qr)[seq_len(fit$rank), seq_len(fit$rank), drop = FALSE]
  a$condition <- kappa(sweep(triangle, 2, sqrt(colSums(triangle^2)), "/"), exact = TRUE)
  # Near the limits of a mean, the last digits of each step decide where the iteration ends.
  mu <- fitted(fit)
  edge <- if (grepl("binomial", m$family)) pmin(mu, 1 - mu) else if (!is_lm) abs(mu) else 1
  a$regular <- is_lm || fit$converged && !fit$boundary && min(edge) > 1e-6 && max(edge) < 1e4
  if (!a$regular || a$condition > 1e8) return(modifyList(a, list(regular = FALSE)))
  s <- summary(fit)
  a$coef <- coef(fit)
  a$table <- s$coefficients
  a$fit <- c(deviance(fit), df.residual(fit), nobs(fit))
  a$measures <- if (is_lm) c(s$sigma, s$r.squared, s$adj.r.squared, s$fstatistic) else
    c(s$dispersion, s$null.deviance, s$df.null, s$iter)
  # With weights of zero, R's gaussian glm has no likelihood, its binomial glm overwrites the
  # response, and sandwich counts those rows in the meat but not in the bread.
  weightless <- any(weights(fit) == 0)
  overwritten <- weightless && grepl("binomial", m$family)
  if (!(weightless && m$family == "gaussian")) a$criteria <- c(logLik(fit), AIC(fit), BIC(fit))
  kinds <- c("response", "deviance", "pearson", "working")
  if (!overwritten) a$residuals <- sapply(kinds, function(kind) digest(residuals(fit, kind)))
  a$influence <- attempt(sapply(list(hatvalues(fit), rstandard(fit), cooks.distance(fit)), digest))
  a$parm <- unname(one_of(which(kept)))
  a$confint <- attempt(confint(fit, a$parm, level = 0.9))
  a$anova <- if_regular(as.matrix(anova(fit)))
  firm <- d[sub("[.].*", "", rownames(x)), "firm"]
  # HC2 and HC3 invert a singular matrix if a cluster alone decides a coefficient.
  alone <- any(sapply(unique(firm), function(f) qr(x[firm != f, kept], tol = 1e-3)$rank < fit$rank))
  # sandwich works with cross-products, which lose twice the digits.
  for (type in if (!weightless && a$condition < 1e4) paste0("HC", 0:3)) {
    a[[type]] <- attempt(errors(vcovHC(fit, type = type)))
    if (alone && type > "HC1") next
    a[[paste0("CL", type)]] <- attempt(errors(vcovCL(fit, cluster = firm, type = type)))
  }
  if (!any(sapply(RECOMPUTED, grepl, m$formula, fixed = TRUE))) {
    new <- d[1:6, ]
    new[c("x", "p")] <- list(1.5 * new$x, new$p + 1)
    a$predict <- attempt(if (is_lm) {
      cbind(predict(fit, new, interval = "confidence"), predict(fit, new, interval = "prediction"))
    } else {
      sapply(c("link", "response"), function(type) unlist(predict(fit, new, type, se.fit = TRUE)[1:2]))
    })
    if (is.null(m$subset) && !overwritten) a$delta <- attempt(cross_validated(m, d, fit))
  }
  other <- attempt(update(fit, as.formula(m$change)))
  if (!is.null(other) && (is_lm || other$converged && !other$boundary)) {
    a$updated <- list(names = I(as.character(names(coef(other)))), deviance = deviance(other))
    a$nested <- attempt(as.matrix(anova(other, fit)))
  }
  a
}

found <- list()
for (number in seq_len(models)) {
  if (number %% MODELS_A_TABLE == 1) {
    d <- random_table()
    table <- paste("table", number)
    found[[table]] <- as.list(d)
  }
  repeat {
    m <- random_model(d)
    next_seed <- sample(1e9, 1)
    a <- answers(m, d)
    set.seed(next_seed)
    if (!is.null(a)) break
  }
  found[[paste("model", number)]] <- c(m, list(table = table, r = a))
}

if (length(given)) {
  jsonlite::write_json(found, given[3], digits = NA, na = "null", auto_unbox = TRUE)
} else {
  record("differential", found)
}
