source("tests/reference/record.R")

cars <- head(Carseats, 40)
cars$w <- cars$Education / 10
new <- Carseats[41:43, ]
fits <- list(
  lm = lm(Sales ~ Price + poly(Age, 2) + ShelveLoc * US, cars),
  weighted = lm(Sales ~ Price + I(2 * Price) + Urban + offset(Age / 50), cars, weights = w),
  no_intercept = lm(Sales ~ 0 + Price + ShelveLoc, cars),
  logit = glm(Urban ~ Price + ShelveLoc, binomial, cars),
  quasipoisson = glm(Advertising ~ Price + Age, quasipoisson, cars),
  Gamma = glm(Price ~ Age + US, Gamma("log"), cars, weights = w)
)
record("lab_helpers", lapply(fits, function(fit) {
  terms <- suppressWarnings(predict(fit, new, type = "terms", se.fit = TRUE))
  pearson <- if (inherits(fit, "glm")) rstandard(fit, type = "pearson") else rstandard(fit)
  list(
    rows = unname(head(cbind(resid(fit), rstandard(fit), pearson, rstudent(fit), cooks.distance(fit)), 5)),
    nobs = nobs(fit), deviance = deviance(fit), names = colnames(terms$fit),
    terms = unname(terms$fit), se = unname(terms$se.fit), constant = attr(terms$fit, "constant")
  )
}))
