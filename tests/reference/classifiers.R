# MASS's discriminants, e1071's naive Bayes, class's neighbours, table, and the lab of chapter 4.
source("tests/reference/record.R")
suppressMessages({library(MASS); library(e1071); library(class)})

answers <- list()
some <- seq(1, 392, by = 49)
# Each class as one digit, counted from 0, and the next draw, which shows how many were used.
drawn <- function(classes) {
  codes <- ifelse(is.na(classes), "-", as.integer(classes) - 1)
  list(classes = paste(codes, collapse = ""), next_draw = runif(1))
}

cars <- factor(origin) ~ mpg + log(weight) + I(year > 76)
for (name in c("lda", "qda")) for (prior in list(NULL, c(.2, .3, .5))) {
  fitter <- function(...) do.call(name, c(list(cars, Auto, ...), prior = if (length(prior)) list(prior)))
  fit <- fitter()
  set.seed(1); found <- predict(fit); classes <- drawn(found$class)
  set.seed(1); left <- fitter(CV = TRUE); left_classes <- drawn(left$class)
  answers[[paste(name, if (length(prior)) "prior" else "plain")]] <- list(
    prior = fit$prior, means = fit$means, posterior = found$posterior[some, ], drawn = classes,
    scaling = if (name == "lda") fit$scaling else c(aperm(fit$scaling, c(2, 1, 3))),
    sizes = c(fit$svd, fit$ldet), left_out = left$posterior[some, ], left_drawn = left_classes,
    other_prior = predict(fit, Auto[some, ], prior = c(.1, .1, .8))$posterior)
}
fit <- lda(cars, Auto)
answers$scores <- list(x = predict(fit)$x[some, ], one = predict(fit, dimen = 1)$posterior[some, ])
fit <- suppressWarnings(lda(Purchase ~ PriceCH + PriceMM + ListPriceDiff, OJ))
answers$collinear <- list(scaling = fit$scaling, posterior = predict(fit)$posterior[some, ])
# Far-apart classes leave posteriors that tie near 0, and those use up draws too.
set.seed(1)
answers$near_ties <- drawn(predict(lda(factor(cylinders) ~ displacement, Auto))$class)

for (laplace in 0:1) {
  fit <- naiveBayes(ShelveLoc ~ Sales + Urban + I(Age > 75) + Price, Carseats[1:40, ], laplace)
  answers[[paste("bayes", laplace)]] <- list(tables = unlist(lapply(fit$tables, t), use.names = FALSE),
    raw = predict(naiveBayes(ShelveLoc ~ Sales + Urban + old + Price,
      transform(Carseats, old = Age > 75)[1:40, ], laplace),
      transform(Carseats, old = Age > 75)[some, ], type = "raw"))
}
d <- data.frame(y = rep(c("a", "b"), each = 3), x = c(1, 1, 1, 2, 3, 4),
  g = factor(c("u", "u", "v", "v", "v", "v"), c("u", "v", "w")))
answers$bayes_floors <- predict(naiveBayes(y ~ x, d), data.frame(x = c(1, 1.001, 2, 500)), "raw")
answers$bayes_unused_level <- predict(naiveBayes(y ~ g, d, laplace = 1), d[2:3, ], "raw")

# Values in tenths give exact ties, and ties but for rounding.
sets <- list(tenths = "acceleration", plane = c("mpg", "acceleration"), wide = names(Auto)[1:7])
y <- factor(Auto$origin)
for (name in names(sets)) for (k in c(1, 2, 6)) {
  x <- as.matrix(Auto[sets[[name]]]); test <- 1:392 %% 3 == 1
  set.seed(k); found <- knn(x[!test, , drop = FALSE], x[test, , drop = FALSE], y[!test], k, prob = TRUE)
  split <- drawn(found)
  set.seed(k); left_out <- drawn(knn.cv(x, y, k))
  set.seed(k); doubted <- drawn(knn.cv(x, y, k, l = k %/% 2 + 1))
  answers[[paste("knn", name, k)]] <- list(split = split, prob = sum(attr(found, "prob")),
    left_out = left_out, doubted = doubted)
}
x <- as.matrix(Auto[c("weight", "displacement", "year")])
set.seed(1); fold <- sample(rep(1:5, length = 392))
answers$knn_folds <- drawn(unlist(lapply(c(2, 4), function(k) {
  found <- y
  for (j in 1:5) {
    train <- scale(x[fold != j, ])
    test <- scale(x[fold == j, ], attr(train, "scaled:center"), attr(train, "scaled:scale"))
    found[fold == j] <- knn(train, test, y[fold != j], k)
  }
  found
})))

counts <- with(Auto, table(origin, cylinders, year > 76))
answers$table <- list(cells = c(aperm(counts)), shares = c(aperm(prop.table(counts, 2))),
  order = names(table(c("b", "A", "a", "B", "_c", "10", "9"))))

# The lab.
cells <- function(...) c(t(table(...)))
early <- Smarket$Year < 2005; late <- Smarket[!early, ]; g <- Direction ~ Lag1 + Lag2
logit <- function(g, ...) predict(glm(g, binomial, Smarket[early, ]), late, type = "response") > .5
all_lags <- Direction ~ Lag1 + Lag2 + Lag3 + Lag4 + Lag5 + Volume
lags <- as.matrix(Smarket[c("Lag1", "Lag2")])
set.seed(1)
nearest <- lapply(c(1, 3), function(k) knn(lags[early, ], lags[!early, ], Smarket$Direction[early], k))
guesses <- c(list(logit(all_lags), logit(g), predict(lda(g, Smarket[early, ]), late)$class,
  predict(qda(g, Smarket[early, ]), late)$class, predict(naiveBayes(g, Smarket[early, ]), late)), nearest)
answers$lab_market <- lapply(guesses, cells, late$Direction)
x <- scale(Caravan[, -86]); y <- Caravan$Purchase; test <- 1:1000; set.seed(1)
chance <- predict(suppressWarnings(glm(Purchase ~ ., binomial, Caravan[-test, ])), Caravan[test, ], "response")
guesses <- c(lapply(c(1, 3, 5), function(k) knn(x[-test, ], x[test, ], y[-test], k)), list(chance > .25))
answers$lab_caravan <- lapply(guesses, cells, y[test])
contrasts(Bikeshare$hr) <- contr.sum(24); contrasts(Bikeshare$mnth) <- contr.sum(12)
g <- bikers ~ mnth + hr + workingday + temp + weathersit
answers$lab_bikes <- list(linear = coef(lm(g, Bikeshare)), poisson = coef(glm(g, poisson, Bikeshare)))
lag <- as.matrix(Weekly$Lag2); early <- Weekly$Year < 2009; set.seed(1)
guess <- knn(lag[early, , drop = FALSE], lag[!early, , drop = FALSE], Weekly$Direction[early])
answers$weekly <- cells(guess, Weekly$Direction[!early])

record("classifiers", answers)
