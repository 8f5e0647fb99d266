# glm.nb, multinom, polr and marginaleffects. Needs MASS, nnet, sandwich and marginaleffects.
source("tests/reference/record.R")
suppressMessages(for (p in c("MASS", "nnet", "sandwich", "marginaleffects", "splines"))
  library(p, character.only = TRUE))

# The same columns as in tests/stores.py.
stores <- transform(Carseats,
  shelf = factor(ShelveLoc, c("Bad", "Medium", "Good")), visits = Advertising,
  dollars = 1000 * Income, copies = Education %% 3 + 1, share = Age / 50,
  urban = as.numeric(Urban == "Yes"), old = Age > 55, years = Education %/% 3)

errors <- function(V) unname(sqrt(diag(V)))
described <- function(fit, robust = TRUE) c(
  list(names = rownames(vcov(fit)), estimates = unname(c(t(coef(fit)), fit$zeta)),
       se = errors(vcov(fit)), criteria = c(deviance(fit), AIC(fit), BIC(fit))),
  if (robust) list(HC0 = errors(sandwich(fit)), clustered = errors(vcovCL(fit, stores$Education))))
counted <- function(fit, ...) c(described(fit, ...), list(theta = c(fit$theta, fit$SE.theta)))
# One variable at a time, to keep the formula's order.
effects <- function(fit, ...) {
  one <- function(v) as.data.frame(
    avg_slopes(fit, variables = v, numderiv = "richardson", ...))[c("estimate", "std.error")]
  s <- do.call(rbind, lapply(all.vars(formula(fit)[[3]]), one))
  list(estimate = s$estimate, se = s$std.error)
}

# Run to the optimum, which the default tolerances miss in the fourth or fifth digit.
tight <- list(reltol = 1e-15, maxit = 1000)
nb <- glm.nb(visits ~ Sales + dollars + Urban, stores)
mn <- multinom(ShelveLoc ~ Sales + Income + US, stores, trace = FALSE, reltol = 1e-15, maxit = 1000)
ol <- polr(shelf ~ Sales + scale(Price) + US, stores, Hess = TRUE, control = tight)
answers <- list(
  nb = counted(nb),
  nb_weighted = counted(glm.nb(visits ~ Sales + offset(log(Population)), stores, weights = share)),
  nb_sqrt = counted(glm.nb(visits ~ Sales, stores, link = sqrt)),
  nb_identity = counted(glm.nb(Population ~ Urban + Age, stores, link = identity)),
  nb_extras = list(confint = suppressMessages(confint(nb)), HC3 = errors(vcovHC(nb)),
    terms = suppressWarnings(anova(nb))$Deviance[-1], null = nb$null.deviance,
    ratio = anova(update(nb, . ~ Sales), nb)$`LR stat.`[2],
    simulated = head(simulate(nb, 2, seed = 1)$sim_2, 12)),
  multinom = described(mn),
  multinom_counts = described(update(mn, weights = copies), FALSE),
  multinom_shares = described(update(mn, weights = share, subset = Price > 90), FALSE),
  multinom_two = described(update(mn, US ~ Sales + offset(log(Price))), FALSE),
  multinom_probs = head(fitted(mn), 3),
  polr_counts = described(update(ol, weights = copies), FALSE),
  polr_offset = described(update(ol, . ~ . + offset(Age / 50), subset = Price > 90), FALSE),
  polr_probs = head(fitted(ol), 3), polr_confint = suppressMessages(confint(ol)))
for (method in c("logistic", "probit", "loglog", "cloglog"))
  answers[[paste0("polr_", method)]] <- described(update(ol, method = method), method != "loglog")

# Without an offset, marginaleffects 0.32 learns the ns and scale of a glm again on the moved rows.
probit <- glm(I(Sales > 8) ~ Price * urban + I(Price^2) + ns(Age, 3) + log(Income) + ShelveLoc +
  factor(years) + scale(CompPrice):old + offset(0 * Age), binomial("probit"), stores)
rate <- glm(visits ~ poly(Sales, 2) * US + offset(log(Population)), quasipoisson, stores,
  weights = share)
answers$slopes <- list(
  probit = effects(probit), at_mean = effects(probit, newdata = "mean"),
  link = effects(probit, type = "link"), robust = effects(probit, vcov = "HC1"),
  urban = effects(probit, newdata = subset(stores, urban == 1)),
  set = effects(probit, newdata = transform(stores, Price = 100, ShelveLoc = "Good")),
  rate = effects(rate), weighted = effects(rate, wts = "share"),
  nb = effects(update(nb, . ~ Sales + Income + Urban)), multinom = effects(mn), polr = effects(ol))
record("likelihood", answers)
