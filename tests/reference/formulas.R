# Design matrices for chosen formulas, on the fitted rows and on new ones.

source("tests/reference/record.R")
library(splines)
options(warn = -1)

d <- data.frame(
  y = c(2.1, 0.4, 3.3, 1.8, 5.2, 4.4, 0.9, 2.7, 3.9, 1.2, 6.1, 2.2),
  x = c(1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, 9L, 12L, 150L, 230L),
  u = c(0.15, -1.25, 2.5, 0.35, -0.5, 1.5, 0, 2.675, -2, 0.8, 1.05, -0.45),
  z = c(4, 1, NA, 7, 2, 9, 3, 3, 8, 5, 6, 0),
  k = c(1, 1, 1, 1, 1, 1, 2, 3, 3, 4, 10, 10),
  b = c(TRUE, FALSE, TRUE, TRUE, FALSE, FALSE, TRUE, FALSE, TRUE, FALSE, TRUE, TRUE),
  g = c("a", "B", "c", "a", "B", "c", "a", "B", "c", "a", "B", "c"),
  h = c("Yes", "Yes", "no", "no", "Yes", "no", "no", "no", "Yes", "Yes", "Yes", "no"),
  s = c("_a", "10th", "2nd", "é", "e", "Z", "a b", "ab", "a-c", "<5", "f", "Ä"),
  o = ordered(c(1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 2, 3), labels = c("XS", "S", "M", "L", "XL")),
  day = as.Date("2020-01-01") + c(0, 3, 9, 31, 45, 60, 91, 120, 200, 365, 366, 400)
)
d[c("a.b", "my var", "größe", "lambda", "class", "log", "2020")] <- list(d$u^2, d$u^3, sin(d$x), cos(d$x), d$h, d$k + 1, d$k^2)
new <- d[c(2, 3, 7, 12), ]
new[c("x", "u")] <- list(c(-4L, 3L, 40L, 300L), c(-3, 0.2, 1, 4))

FORMULAS <- strsplit(r"---(
~ u + x + u
~ (u + x + k)^2
~ (u + x + k)^3 - u:x
~ (u + g)**2
~ u * g * h
~ g:h
~ g:h - 1
~ u:x + u:g
~ g + g:h
~ g:h + g
~ u:g + g
~ 0 + u:g + h
~ 0 + u + u:g + g:h
~ 0 + g + h
~ 0 + b + g
~ 0 + o
~ 0 + x + (u + x):h
~ 0 + x + (x + u):h
~ g/u
~ g/h/u
~ (g + h)/u
~ u %in% g
~ (u + x) %in% g
~ g + u %in% (g + h)
~ h:u + u:h
~ -1 + u + 1
~ u - 0
~ u + (x - 1)
~ u - (x - 1)
~ -u + x
~ u - x + x
~ 1
~ 1:u
~ u:1
~ u * 1
~ u/1
~ u %in% 1
~ (1 + u):g
~ (1 + u) * g
~ (0 + u) * g
~ (u + x)^2:g
~ u * x - u * x + k
~ u * (x + k) * b - u:x:b
y ~ u + y
y ~ u + y:u
y ~ y * u
y ~ g:y + u
y ~ u:y + y:x + u
log(y) ~ y
y - u ~ x
y/x ~ u
-y ~ u
y^2 ~ u
(y) ~ u
y > 2 ~ u
I(y > median(y)) ~ u
cbind(k, x) ~ u
scale(y) ~ u
y ~ u + offset(k)
y ~ offset(log(x)) + u + offset(k/2)
y ~ u + offset(z)
y ~ u * offset(k)
~ a.b + `my var` + größe + lambda + class + `2020`
~ `u` + log(`my var`^2 + 1) + `my var`:g
~ log(log) + log
~ g + s
~ h
~ o
~ o:h + h
~ b * u
~ day
~ I(day > as.Date("2020-03-01"))
~ I(day >= "2020-03-01")
~ I(x^2) + I(x**9)
~ I(2^-u) + I(-u^2) + I(2^u^2)
~ I(2 * x%%3) + I(-x%%3) + I(x%/%-4) + I(u%%0.5)
~ I(x - k - u) + I(x/k/2) + I(x/k * 2)
~ I(b & x > 5) + I(!b | u > 0) + I(!x > 5)
~ I((x > 2) + (x > 5))
~ I(z > 3)
~ I(z > 3 | b) + I(z > 3 & !b)
~ I(z %in% c(1, 2, NA)) + I(g %in% c("a", "c")) + I(x %in% 1:4)
~ I(g == 'a') + I(g != "B") + I(g < "c") + I(o > "S") + I(k == "1")
~ I(b == TRUE) + I(b == T) + I(b * 2) + I(-b) + I(b == "TRUE")
~ I(x * 1L) + I(x * 1e3) + I(x * 1e5) + I(x * 0.0001) + I(x * .50) + I(x * 123456789012) + I(x * 100000L)
~ I(x * pi)
~ I(g) + I(b)
~ is.na(z) + ifelse(is.na(z), 0, z)
~ ifelse(z > 3, u, -u)
~ ifelse(b, g, h)
~ ifelse(b, g, NA)
~ ifelse(test = b, no = 1, yes = u)
~ pmin(u, 1) + pmax(u, z) + pmax(u, z, na.rm = TRUE)
~ log(x, base = 3) + log10(x) + log2(x) + log1p(k) + exp(u) + expm1(u) + sqrt(x) + abs(u)
~ sin(u) + cos(u) + tan(u) + tanh(u) + asinh(u) + atan(u) + atan2(u, x) + acos(u/3)
~ floor(u) + ceiling(u) + trunc(u) + sign(u) + round(u) + round(u, 1) + round(u, digits = 2) + round(x, -1)
~ signif(x, 1) + signif(u, 2)
~ plogis(u) + pnorm(u) + dnorm(u) + qnorm(k/11) + qlogis(k/11) + lgamma(k) + gamma(k) + factorial(k)
~ xor(b, u > 0)
~ log(u + 0.1)
~ as.numeric(b) + as.numeric(o) + as.integer(u) + as.logical(k - 1)
~ as.numeric(factor(k))
~ as.numeric(as.character(factor(k)))
~ as.character(k)
~ factor(k)
~ factor(u)
~ factor(k/1e5)
~ factor(k/3)
~ factor(day)
~ as.factor(b) + factor(x > 4)
~ factor(z > 3)
~ factor(g, levels = c("c", "a"))
~ factor(g, labels = c("one", "two", "three"))
~ factor(g, levels = c("a", "B", "c"), labels = c("p", "q", "p"))
~ factor(g, labels = "L")
~ factor(k, levels = 10:1)
~ factor(o) + factor(o, ordered = FALSE)
~ ordered(k) + as.ordered(g)
~ ordered(g, levels = c("c", "B", "a"))
~ relevel(factor(g), "c") + relevel(factor(k), ref = "3")
~ relevel(factor(g), ref = 2)
~ C(factor(g), sum) + C(factor(h), helmert)
~ C(factor(g), contr.sum):u + C(o, contr.treatment)
~ C(factor(k), contr.helmert) + C(factor(g), contr.poly)
~ C(factor(g), base = 2)
~ interaction(g, h)
~ cbind(u, x)
~ cbind(u, x^2)
~ cbind(u^2, x^2)
~ cbind(a = u, b = x):g
~ cbind(u, poly(x, 2))
~ cbind(u, 1)
~ cbind(u)
~ poly(u, 1)
~ poly(u, 3)
~ poly(u, degree = 2):g
~ poly(u, 7)
~ poly(x, 3, raw = TRUE)
~ poly(z, 2, raw = T)
~ poly(u, x, degree = 2)
~ poly(u, x, degree = 3, raw = TRUE)
~ poly(cbind(u, x), degree = 2)
~ polym(u, x, degree = 2)
~ poly(log(k), 2) * poly(u, 2)
~ poly(day, 2)
~ I(poly(u, 2, raw = TRUE) * x)
~ scale(u) + scale(z)
~ scale(u, center = FALSE) + scale(u, scale = FALSE) + scale(u, 1, 2)
~ scale(cbind(u, x))
~ scale(b)
~ bs(u)
~ bs(u, df = 6)
~ bs(z, df = 4)
~ bs(u, knots = c(0, 1), degree = 2)
~ bs(u, degree = 1, df = 3, intercept = TRUE)
~ bs(u, knots = 0, Boundary.knots = c(-1, 2))
~ bs(u, df = 5, Boundary.knots = c(-1, 2))
~ bs(u, knots = c(0, 0))
~ bs(u, knots = c(0, 2.675))
~ bs(u, knots = c(-2, 0))
~ bs(u, knots = c(0, 5))
~ bs(k, df = 6)
~ bs(k, df = 4)
~ bs(u, df = 2)
~ splines::bs(u, df = 4)
~ ns(u)
~ ns(u, 1)
~ ns(u, df = 4)
~ ns(z, 3)
~ ns(k, df = 4)
~ ns(-k, df = 4)
~ ns(u, knots = c(0, 1), intercept = TRUE)
~ ns(u, df = 3, Boundary.knots = c(-1, 2))
~ ns(u, knots = c(-2, 0))
~ ns(u, knots = seq(-1, 1, by = 1))
~ ns(u, knots = seq(-1, 1, length.out = 2))
~ ns(u, knots = quantile(u, c(0.25, 0.5)))
~ ns(day, 2)
~ cut(u, 3)
~ cut(x, 4)
~ cut(x * 1000, 2)
~ cut(u, c(-5, 0, 1, 5))
~ cut(u, breaks = c(1, 0, -2), include.lowest = TRUE)
~ cut(u, c(-Inf, 0, Inf))
~ cut(u, c(-2, 0, 2.675), right = FALSE, include.lowest = TRUE)
~ cut(u, c(-5, 0, 5), labels = c("low", "high"))
~ cut(u, c(-5, 0, 1, 5), labels = FALSE)
~ cut(u, c(-5, 0, 1, 5), ordered_result = TRUE)
~ cut(u, c(-5, 1.0001, 1.0002, 5))
~ cut(x, c(0, 5, 1000, 1e5), dig.lab = 6)
~ cut(z, quantile(z, na.rm = TRUE))
~ cut(u, quantile(u, 0:3/3), include.lowest = TRUE)
~ I(u - mean(u)) + I(u/sd(u)) + I(u > median(u)) + I(u/var(u)) + I(u/IQR(u))
~ I((u - min(u))/(max(u) - min(u))) + I(x/sum(x)) + I(u - mean(u, trim = 0.2))
~ I(z - mean(z, na.rm = TRUE)) + I(u > quantile(u, 0.75))
~ I(u/diff(range(u))) + I(u/mad(u))
)---", "\n")[[1]][-1]

matrices <- function(text) {
  frame <- model.frame(as.formula(text), d, drop.unused.levels = TRUE)
  terms <- terms(frame)
  x <- model.matrix(terms, frame)
  fresh <- tryCatch({
    rows <- model.frame(delete.response(terms), new, na.action = na.pass, xlev = .getXlevels(terms, frame))
    model.matrix(delete.response(terms), rows, contrasts.arg = attr(x, "contrasts"))
  }, error = function(e) NULL)
  answer <- list(names = I(as.character(colnames(x))), matrix = signif(unname(x), 12))
  # R cannot build new rows for a term that holds the response, nor extrapolate past a stray knot.
  if (grepl("~.*\\by\\b|c[(]0, (5|2.675)[)]", text)) fresh <- NULL
  answer$new <- if (!is.null(fresh)) signif(unname(fresh), 12)
  answer$response <- unname(model.response(frame))
  answer$offset <- model.offset(frame)
  answer
}

record("formulas", c(list(data = as.list(d), new = as.list(new)), sapply(FORMULAS, matrices, simplify = FALSE)))
