source("tests/reference/record.R")
suppressMessages(library(AER))
data("Grunfeld")

fit <- lm(invest ~ value + capital, Grunfeld)
logit <- glm(I(invest > 50) ~ capital, binomial, Grunfeld)
record("tables", list(
  classical = coeftest(fit)[, ],
  robust = coeftest(fit, vcovHC(fit, "HC3"))[, ],
  stata = coeftest(fit, vcovHC(fit, "HC1"))[, ],
  firm = coeftest(fit, vcovCL(fit, ~firm), df = 10)[, ],
  logit = coeftest(logit)[, ],
  foot = sprintf("%.3f", c(summary(fit)$r.squared, summary(fit)$adj.r.squared, logLik(fit)))
))
