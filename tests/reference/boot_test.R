source("tests/reference/record.R")
library(sandwich)
data("Grunfeld", package = "AER")

# The test of capital = null, by a plain loop of refits.
by_refits <- function(null, groups) {
  ratio <- function(y) {
    fit <- lm(y ~ value + capital, Grunfeld)
    unname((coef(fit)[3] - null) / sqrt(vcovCL(fit, groups)[3, 3]))
  }
  restricted <- lm(invest ~ value + offset(null * capital), Grunfeld)
  set.seed(1)
  t <- replicate(499, {
    signs <- sample(c(-1, 1), max(groups), replace = TRUE)
    ratio(fitted(restricted) + resid(restricted) * signs[groups])
  })
  observed <- ratio(Grunfeld$invest)
  c(observed, mean(abs(t) >= abs(observed) - 1e-9))
}
record("boot_test", list(
  clustered = by_refits(0, as.integer(Grunfeld$firm)),
  by_row = by_refits(0.2, seq_len(nrow(Grunfeld)))
))
