source("tests/reference/record.R")
suppressMessages({library(AER); library(plm); library(fixest); library(MASS)})
suppressMessages({library(tseries); library(vars)})
bundled <- function(name) read.csv(paste0("data/", name, ".csv"))
Mroz <- bundled("Mroz"); wages <- bundled("WagePanel"); macro <- bundled("USMacro")
uneven <- wages[seq_len(nrow(wages)) %% 7 != 0 & wages$nr < 1000, ]

panel <- plm(lwage ~ union + exper, data = uneven, index = c("nr", "year"))
multipliers <- list()
for (effect in c("individual", "time", "twoways")) for (type in c("honda", "bp")) {
  test <- plmtest(panel, effect = effect, type = type)
  multipliers[[paste(effect, type)]] <- unname(c(test$statistic, test$p.value))
}

last <- function(test) unname(unlist(tail(test, 1)[c("Chisq", "Pr(>Chisq)")]))
probit <- glm(inlf ~ educ + age + kidslt6, binomial("probit"), Mroz)
counts <- glm(kidsge6 ~ educ + offset(log(age)), poisson, Mroz)
negative <- glm.nb(kidsge6 ~ educ + city, Mroz)
weighted <- lm(hours ~ educ + age, Mroz, weights = huswage)
ratios <- list(
  probit = last(lrtest(probit)), drop = last(lrtest(probit, "age")), offset = last(lrtest(counts, . ~ . - educ)),
  negative = last(lrtest(negative)), weighted = last(lrtest(weighted, . ~ . - age))
)

indicators <- c(
  "i(union, i.year, ref = 0, ref2 = 1983)", "i(married, i.union)", "i(year, factor(union), ref = 1980)",
  "i(year, exper, keep = 1982:1984)", "i(year, i.union, keep = 1981:1984, ref = 1983, keep2 = 1)"
)
crossed <- lapply(indicators, function(term) as.list(coef(feols(as.formula(paste("lwage ~", term)), uneven))))

fields <- list(
  residuals = unname(coef(lm(hours ~ probit$residuals + weighted$resid + educ, Mroz))),
  fitted = unname(coef(lm(probit$fitted.values ~ weighted$fitted, Mroz)))
)

censored <- tobit(hours ~ educ + exper + age + kidslt6, data = Mroz)
arma <- arima(macro$unemp, c(1, 0, 1))
system <- VAR(macro[c("unemp", "tbilrate")], p = 2)
record("course", list(
  multipliers = multipliers, ratios = ratios, indicators = setNames(crossed, indicators), fields = fields,
  tobit = list(table = unname(summary(censored)$coefficients[, 1:2]), logLik = c(logLik(censored))),
  adf = unname(unlist(adf.test(macro$unemp, k = 4)[c("statistic", "p.value")])),
  arima = list(coef = unname(coef(arma)), se = unname(sqrt(diag(vcov(arma))))),
  var = list(
    coef = unname(coef(system)$unemp[, 1]),
    granger = c(causality(system, "tbilrate")$Granger$statistic),
    irf = c(irf(system, "tbilrate", "unemp", n.ahead = 4, boot = FALSE)$irf$tbilrate)
  )
))
