"""The specialised calls of boot beside R's. Run: python benchmarks/boot_package.py"""

import numpy as np
from harness import R, heading, race

from formulacv import boot, boot_ci, empinf, glm, load_data, rnorm
from formulacv.bootstrap import (
    abc_ci,
    control,
    envelope,
    exp_tilt,
    freq_array,
    glm_diag,
    imp_quantile,
    imp_weights,
    linear_approx,
    smooth_f,
    tilt_boot,
)

Auto, Wage = load_data("Auto"), load_data("Wage")
long = Auto.mpg.to_numpy()
x, pairs = long[::4], Auto[["mpg", "weight"]].to_numpy()
L = x - x.mean()
p, q = exp_tilt(L, 1).p, exp_tilt(long - long.mean(), 0.5).p
plain, weighted = boot(x, np.mean, 2000), boot(x, np.mean, 2000, weights=p)
curves = rnorm(5000 * 50).reshape(5000, 50)
indices = np.arange(2000 * 98).reshape(2000, 98) ** 2 % 98
fit = glm("wage ~ age + education", Wage, family="Gamma")
SETUP = """
long <- Auto$mpg; x <- long[seq(1, 392, 4)]; pairs <- as.matrix(Auto[c("mpg", "weight")])
L <- x - mean(x); p <- exp.tilt(L, 1)$p; q <- exp.tilt(long - mean(long), 0.5)$p
average <- function(x, i) mean(x[i]); ratio <- function(d, w) sum(d[, 1] * w) / sum(d[, 2] * w)
plain <- boot(x, average, 2000); weighted <- boot(x, average, 2000, weights = p)
curves <- matrix(rnorm(5000 * 50), 5000); indices <- boot.array(plain, TRUE)
fit <- glm(wage ~ age + education, Gamma, Wage); pdf(NULL)
"""


def ratio(d: np.ndarray, w: np.ndarray) -> float:
    return (d[:, 0] @ w) / (d[:, 1] @ w)


# A result keeps its importance weights, so the rows that need them time the resampling too.
JOBS = [
    (
        "weights, n=98, R=2000",
        lambda: boot(x, np.mean, 2000, weights=p),
        "boot(x, average, 2000, weights = p)",
    ),
    (
        "weights, n=392, R=500",
        lambda: boot(long, np.mean, 500, weights=q),
        "boot(long, average, 500, weights = q)",
    ),
    (
        "balanced weights, n=98, R=2000",
        lambda: boot(x, np.mean, 2000, "balanced", weights=p),
        'boot(x, average, 2000, "balanced", weights = p)',
    ),
    (
        "simple weights, n=98, R=500",
        lambda: boot(x, np.mean, 500, weights=p, simple=True),
        "boot(x, average, 500, weights = p, simple = TRUE)",
    ),
    (
        "m=2, n=98, R=2000",
        lambda: boot(x, lambda x, i, j: x[i].mean() - x[j], 2000, m=2),
        "boot(x, function(x, i, j) mean(x[i]) - x[j], 2000, m = 2)",
    ),
    (
        "boot and imp_weights",
        lambda: imp_weights(boot(x, np.mean, 2000, weights=p)),
        "imp.weights(boot(x, average, 2000, weights = p))",
    ),
    (
        "imp_quantile",
        lambda: imp_quantile(t=weighted.t, w=plain.t / 23),
        "imp.quantile(t = weighted$t[, 1], w = plain$t[, 1] / 23)",
    ),
    (
        "tilt_boot, R=1000+500+500",
        lambda: tilt_boot(x, np.mean, [1000, 500, 500]),
        "tilt.boot(x, average, c(1000, 500, 500))",
    ),
    ("exp_tilt", lambda: exp_tilt(L, [-1, 1]), "exp.tilt(L, c(-1, 1))"),
    ("smooth_f", lambda: smooth_f([22, 24], plain), "smooth.f(c(22, 24), plain)"),
    (
        "BCa of a derived t",
        lambda: boot_ci(plain, type="bca", t0=np.log(plain.t0), t=np.log(plain.t)),
        'boot.ci(plain, type = "bca", t0 = log(plain$t0), t = log(plain$t[, 1]))',
    ),
    (
        "empinf of data, n=392",
        lambda: empinf(data=pairs, statistic=ratio),
        "empinf(data = pairs, statistic = ratio)",
    ),
    ("abc_ci, n=392", lambda: abc_ci(pairs, ratio), "abc.ci(pairs, ratio)"),
    ("linear_approx", lambda: linear_approx(plain, L), "linear.approx(plain, L)"),
    ("control, pooled", lambda: control(plain, bias_adj=True), "control(plain, bias.adj = TRUE)"),
    ("envelope, 5000 x 50", lambda: envelope(mat=curves), "envelope(mat = curves)"),
    ("freq_array, 2000 x 98", lambda: freq_array(indices), "freq.array(indices)"),
    ("glm_diag, n=3000", lambda: glm_diag(fit), "glm.diag(fit)"),
]

if __name__ == "__main__":
    heading("The rest of boot")
    for name, ours, code in JOBS:
        race(name, ours, {"R": R(code, SETUP)})
