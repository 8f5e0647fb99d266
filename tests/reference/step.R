source("tests/reference/record.R")

complete <- na.omit(Hitters)
described <- function(fit) {
  path <- fit$anova
  list(
    formula = paste(trimws(deparse(formula(fit), 500)), collapse = " "),
    names = I(names(coef(fit))), coef = unname(coef(fit)), moves = I(as.character(path$Step)),
    df = path$Df, resid_df = path$`Resid. Df`, resid_dev = path$`Resid. Dev`, aic = path$AIC
  )
}
run <- function(fit, ...) described(step(fit, trace = 0, ...))

record("step", list(
  backward = run(lm(Salary ~ ., complete)),
  bic = run(lm(Salary ~ ., complete), k = log(263)),
  both = run(lm(Salary ~ ., complete), direction = "both"),
  forward = run(lm(Salary ~ 1, complete), scope = formula(lm(Salary ~ ., complete)),
                direction = "forward"),
  two_steps = run(lm(Salary ~ ., complete), steps = 2),
  interactions = run(lm(Sales ~ Price + ShelveLoc + Age + US + Income + Advertising, Carseats),
                     scope = ~ .^2),
  marginality = run(lm(Sales ~ Urban * US * Price + Education * Population, Carseats)),
  lower = run(lm(Sales ~ Urban + Education + Price + Population, Carseats),
              scope = list(lower = ~ Urban + Education, upper = ~ . + Age + ShelveLoc * Price)),
  aliased = run(lm(Sales ~ Price + Urban + I(2 * Price) + Age, Carseats)),
  no_intercept = run(lm(Sales ~ 0 + Urban + ShelveLoc + Price + Population, Carseats),
                     scope = ~ . + US + Age),
  nested = run(lm(Sales ~ Urban:Price + Population, Carseats), scope = ~ . + Price + ShelveLoc:Age),
  weighted = run(lm(mpg ~ poly(horsepower, 2) + displacement + factor(origin) + acceleration +
                      offset(year / 2), Auto, weights = weight)),
  subset = run(lm(Sales ~ ., Carseats, subset = 1:150)),
  raw_powers = run(lm(mpg ~ horsepower + I(horsepower^2) + I(horsepower^3) + I(horsepower^4) +
                        I(horsepower^5) + I(horsepower^6) + I(horsepower^7) + I(horsepower^8), Auto)),
  gaussian = run(glm(Sales ~ ., data = Carseats)),
  logit = run(glm(Direction ~ . - Today, binomial, Weekly), direction = "both"),
  probit = run(glm(default ~ 1, binomial("probit"), Default[1:3000, ]),
               scope = ~ student * balance + income),
  poisson = run(glm(HmRun ~ Hits + Walks + League + Division + Errors + Years + offset(log(AtBat)),
                    poisson, Hitters)),
  gamma = run(glm(mpg ~ . - name, Gamma("log"), Auto)),
  log_gaussian = run(glm(mpg ~ . - name, gaussian("log"), Auto))
))
