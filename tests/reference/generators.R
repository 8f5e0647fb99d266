source("tests/reference/record.R")
suppressMessages({ library(MASS); library(mvtnorm) })

# Each call is also Python, once the test has defined c, seq, list, Inf and the matrices.
each <- function(template, ...) sprintf(template, c(...))
calls <- c(
  each("rexp(n%s)", "", ", 2.5", ", c(1, Inf, 0.01)"),
  each("rgamma(n, %s)", 0, 0.001, 0.3, 0.999, 1, 1.5, 3.686, 3.7, 13.022, 13.1, 500, 1e9,
       "2, 3", "2, scale=3", "c(0, 0.5, 2, 20), c(1, Inf, 3)", "seq(0, 20, 0.01), scale=c(2, 0)"),
  each("rchisq(n, %s)", 0, 1, 2, 7.5, "3, 0", "0, 1.5", "3, 2", "1, 90", "c(0, 1, 9), c(0, 40)"),
  each("rt(n, %s)", 0.01, 0.5, 1, 5, 200, Inf, "c(3, Inf, 1)", "4, 0", "c(4, 9), c(1, -2, 3)"),
  each("rf(n, %s)", "3, 9", "1, 1", "Inf, 4", "4, Inf", "Inf, Inf", "c(1, 5, Inf), c(30, Inf)",
       "3, 9, 0", "c(3, 1), 9, c(2, 50, 0)"),
  each("rbeta(n, %s)", "2, 5", "5, 2", "3, 3", "1.001, 1.001", "900, 4000", "1, 1", "0.5, 0.5",
       "0.2, 0.7", "0.7, 0.2", "1, 8", "8, 1", "0.3, 400", "0.001, 0.002", "1e-300, 1e-300",
       "1e200, 1e200", "c(0, Inf, 2), c(0, Inf, 2, 0.5)", "seq(0, 4, 0.01), seq(0, 3, 0.25)",
       "2, 3, 0", "c(2, 0.5), 3, c(1, 30, 0)"),
  each("%s(n)", "rlogis", "rcauchy", "rlnorm", "rnorm", "runif"),
  each("%s(n, c(-1, 2), c(3, 0, 0.5))", "rlogis", "rcauchy", "rlnorm", "rnorm"),
  "runif(n, c(-1, 2), c(3, 2, 2.5))",
  each("rweibull(n, %s)", 1.5, "0.2, 3", "c(1, 4), c(2, 0, 1)"),
  each("rbinom(n, %s)", "0, 0.5", "5, 0", "5, 1", "1, 0.5", "1, 0.8", "10, 0.3", "59, 0.5",
       "60, 0.5", "100, 0.31", "100, 0.69", "500, 0.4", "10000, 0.0031", "10000, 0.5", "1e6, 0.9",
       "1e9, 2.9e-8", "1e9, 3.1e-8", "5e7, 0.5", "2147483646, 0.001", "2147483647, 0.5", "1e10, 1e-10", "3e9, 1e-7", "3e9, 0.99999",
       "3e9, 0.7", "c(0, 1, 20, 300, 5e9), c(0, 0.2, 0.9, 1)", "seq(0, 400), seq(0, 1, 0.0625)"),
  each("rpois(n, %s)", 0, 0.001, 0.7, 1, 3, 9, 9.999, 10, 10.5, 14, 80, 1e4, 3e9, 1e15,
       "c(0, 2, 2, 50, 2, 50, 11)", "seq(0, 30, 0.01)"),
  each("rgeom(n, %s)", 1, 0.9, 0.2, 0.01, 1e-12, "c(1, 0.5, 0.03)"),
  each("rnbinom(n, %s)", "4, 0.3", "0.2, 0.01", "50, 0.5", "3, 1", "4, mu=10", "0.5, mu=200",
       "3, mu=0", "Inf, mu=4", "c(1, 0.3, 20), c(0.5, 1)", "c(1, Inf, 20), mu=c(30, 0)"),
  each("rmultinom(n, %s)", "1, c(1, 1, 1)", "10, c(0.2, 0.3, 0.5)", "500, c(0, 3, 0, 1, 2, 0)",
       "20, c(1, 1, 1, 1, 1, 1, 1)", "30, c(0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1)",
       "0, c(1, 2)", "7, 2", "9, c(0.4, 0.3, 0.3)"),
  each("mvrnorm(%s)", "n, c(1, 2, 3), general", "n, c(1, 2, 3), exchangeable", "n, 5, 4",
       "n, c(0, 0, 0), identity", "1, c(1, 2, 3), general", "n, c(0, 1), pair",
       "n, c(0, 1), pair, empirical=TRUE",
       "n, c(1, 2, 3), general, empirical=TRUE", "4, c(1, 2, 3), general, empirical=TRUE"),
  each("rmvnorm(n, %s)", "c(1, 2, 3), general", "c(1, 2)", "sigma=exchangeable",
       "sigma=general, method='svd'", "sigma=general, method='chol'",
       "sigma=exchangeable, method='chol'"),
  each("arima_sim(list(%s)", "), n", "ar=0.7), n", "ma=c(0.3, -0.2)), n, sd=2",
       "ar=c(0.8897, -0.4858), ma=c(-0.2279, 0.2488)), n, sd=0.4", "ar=0.999), n", "ar=0), n",
       "ar=c(0.5, 0)), n", "ar=0.7, order=c(1, 1, 0)), 200", "order=c(0, 2, 0)), 200",
       "ar=0.5), n, rt, df=5", "ar=0.5, ma=0.4), n, n_start=2", "ar=-0.5), 4, innov=seq(1, 6)",
       "ar=0.5, ma=1), 9, n_start=3, start_innov=seq(1, 4)", "ar=0.5), 1, mean=3"),
  "rexp(c(7, 7, 7))", "rnorm(c(4))", "rpois(2.9, 5)", "rgamma(2, c(1, 2, 3))", "runif(2, 0, c(1, 2, 3))"
)

general <- matrix(c(2, 0.6, -0.9, 0.6, 1, 0.2, -0.9, 0.2, 3), 3)
exchangeable <- 0.5 + diag(0.5, 3)
identity <- diag(3)
pair <- matrix(c(1, -0.7, -0.7, 1), 2)
arima_sim <- arima.sim

# Some values, a sum over all of them, and a uniform that shows where the stream stopped.
answer <- function(call, n) {
  set.seed(42)
  drawn <- as.numeric(suppressWarnings(eval(str2lang(gsub("(n|start)_(start|innov)", "\\1.\\2", call)))))
  # A count enters the sum by its last digits, so that an error of one shows however large it is.
  counts <- grepl("binom|pois|geom|multinom", call)
  bounded <- if (counts) drawn %% 101 else ifelse(is.finite(drawn), drawn / (1 + abs(drawn)), 2)
  ends <- c(head(drawn, 2), tail(drawn, 2))
  ends[!is.finite(ends)] <- NA
  c(length(drawn), ends, sum(bounded * (seq_along(drawn) %% 97 + 1)), runif(1))
}
answers <- sapply(calls, function(call) list(answer(call, 2000L), answer(call, 400000L)), simplify = FALSE)
# What mvrnorm builds on, and what varies with the build of LAPACK.
eigenvectors <- list(general = eigen(general)$vectors, exchangeable = eigen(exchangeable)$vectors)
record("generators", c(answers, list(eigenvectors = eigenvectors)))
