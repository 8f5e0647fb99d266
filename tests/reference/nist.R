# The Longley and Wampler problems of NIST's Statistical Reference Datasets (public domain),
# with the estimates that R's lm gives for them.

source("tests/reference/record.R")

# R's copy of Longley's data, back in the units that NIST uses.
longley <- with(datasets::longley, data.frame(
  y = round(Employed * 1000), x1 = GNP.deflator, x2 = round(GNP * 1000), x3 = round(Unemployed * 10),
  x4 = round(Armed.Forces * 10), x5 = round(Population * 1000), x6 = Year
))

x <- 0:20
quintic <- function(coefficients) drop(outer(x, 0:5, "^") %*% coefficients)
half <- c(759, -2048, 2048, -2048, 2523, -2048, 2048, -2048, 1838, -2048)
noise <- c(half, 2048, rev(half))
wampler <- function(y) data.frame(y = y, x = x)

problems <- list(
  Longley = longley,
  Wampler1 = wampler(quintic(rep(1, 6))),
  Wampler2 = wampler(quintic(10^(5:0)) / 1e5),
  Wampler3 = wampler(quintic(rep(1, 6)) + noise),
  Wampler4 = wampler(quintic(rep(1, 6)) + 100 * noise),
  Wampler5 = wampler(quintic(rep(1, 6)) + 10000 * noise)
)

record("nist", lapply(problems, function(d) {
  formula <- if (ncol(d) > 2) "y ~ ." else "y ~ poly(x, 5, raw = TRUE)"
  s <- suppressWarnings(summary(lm(as.formula(formula), d)))
  # As text, to keep all 17 figures.
  exactly <- function(values) I(sprintf("%.17g", values))
  list(
    formula = formula, data = as.list(d), estimates = exactly(s$coefficients[, 1]),
    errors = exactly(s$coefficients[, 2]), sigma = exactly(s$sigma), r_squared = exactly(s$r.squared)
  )
}))
