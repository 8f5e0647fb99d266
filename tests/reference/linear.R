# lm and glm on the book's data, where the random models of differential.R do not go.

source("tests/reference/record.R")
library(sandwich)
options(warn = -1)

errors <- function(v) sqrt(diag(v))
tenth <- lm(mpg ~ poly(horsepower, 10, raw = TRUE), Auto)
eleventh <- mpg ~ weight + I(weight + 1e-5 * year)
separated <- glm(I(origin == 1) ~ factor(cylinders) + weight, binomial, Auto)
split <- glm(I(weight > 3000) ~ weight, binomial, Auto)
lopsided <- glm(I(origin == 1) ~ I(cylinders == 8), binomial, Auto)
logit <- glm(default ~ balance + student, binomial, Default)
counts <- glm(bikers ~ temp + weathersit, poisson, Bikeshare)
weighted <- lm(mpg ~ weight, Auto, weights = cylinders)
small <- lm(wage ~ age, Wage)
large <- lm(wage ~ poly(age, 3), Wage)
negative_binomial <- glm(bikers ~ temp, MASS::negative.binomial(2), Bikeshare)

record("linear", list(
  tenth_mse = mean(residuals(tenth)^2),
  aliased_in_lm = is.na(coef(lm(eleventh, Auto))),
  aliased_in_glm = is.na(coef(glm(eleventh, data = Auto))),
  separated = list(deviance = deviance(separated), coef = coef(separated), steps = separated$iter),
  separated_interval = suppressMessages(confint(lopsided, 2)),
  split = list(converged = split$converged, steps = split$iter),
  logit = list(
    table = summary(logit)$coefficients, confint = suppressMessages(confint(logit)),
    wald = coef(logit) + outer(errors(vcovHC(logit, "HC1")), qnorm(c(0.025, 0.975)))
  ),
  counts = list(
    clustered = vcovCL(counts, cluster = ~mnth),
    anova_f = as.matrix(anova(counts, test = "F"))
  ),
  weighted = list(
    clustered = vcovCL(weighted, cluster = ~year),
    intervals = predict(weighted, interval = "prediction")[1:3, ]
  ),
  nested = list(
    chisq = as.matrix(anova(small, large, test = "Chisq")),
    backward = as.matrix(anova(large, small, lm(wage ~ 1, Wage)))
  ),
  negative_binomial = list(coef = coef(negative_binomial), deviance = deviance(negative_binomial)),
  interval_names = sapply(c(0.9, 0.999, 2 / 3), function(l) colnames(confint(small, level = l))),
  updated = sapply(
    c(". ~ . + z", "log(.) ~ . - b", ". ~ (.)^2", ". * 2 ~ .:z", "~ z + .", ". ~ . + 0"),
    function(change) deparse(update(y + x ~ a + b + offset(w), as.formula(change))), simplify = FALSE
  )
))
