"""How often each 95% interval holds the true value, and each 5% test rejects a true null.

An argument sets the number of samples.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from formulacv import (
    FormulaCVWarning,
    boot,
    boot_ci,
    boot_fit,
    boot_glm,
    boot_test,
    confint,
    lm,
    rnorm,
    runif,
    set_seed,
    tsboot,
)

R = 499
KINDS = ("normal", "basic", "student", "percent", "bca")
TRUTH = 1.0


def regression(noise: Callable[[np.ndarray], np.ndarray]) -> dict[str, np.ndarray]:
    x = rnorm(100)
    return {"x": x, "y": TRUTH * x + noise(x)}


def clustered(clusters: int) -> dict[str, np.ndarray]:
    ids = np.repeat(np.arange(clusters), 10)
    x, noise = (rnorm(clusters)[ids] + rnorm(len(ids)) for _ in range(2))
    return {"x": x, "y": TRUTH * x + noise, "id": ids}


def binary() -> dict[str, np.ndarray]:
    x = rnorm(200)
    return {"x": x, "y": runif(200) < 1 / (1 + np.exp(-TRUTH * x))}


def autoregression() -> np.ndarray:
    return TRUTH + np.convolve(rnorm(549), 0.5 ** np.arange(50), "valid")


def slope(data: Any, **options: Any) -> Any:
    return boot_ci(boot_glm("y ~ x", data, R, **options), index="x")


def mean(x: np.ndarray) -> Any:
    return boot_ci(boot(x, lambda x: [x.mean(), x.var(ddof=1) / len(x)], R), var_index=1)


def mean_in_blocks(x: np.ndarray, sim: str) -> Any:
    return boot_ci(tsboot(x, np.mean, R, l=15, sim=sim))


METHODS = {name: partial(slope, method=name) for name in ("pairs", "residual", "parametric")}
WILD = {
    f"wild, {name.title()}": partial(slope, method="wild", wild=name)
    for name in ("rademacher", "mammen", "webb")
}
BY_CLUSTER = {
    "pairs, clusters ignored": slope,
    "pairs": partial(slope, cluster="id"),
    **{name: partial(run, cluster="id") for name, run in WILD.items()},
}
DESIGNS: dict[str, tuple[Callable[[], Any], dict[str, Any]]] = {
    "Mean of 30 exponentials": (lambda: -np.log(runif(30)), {"ordinary": mean}),
    "Slope, equal variances, n=100": (lambda: regression(lambda x: rnorm(100)), METHODS | WILD),
    "Slope, heteroskedastic, n=100": (lambda: regression(lambda x: x * rnorm(100)), METHODS | WILD),
    "Slope, 40 clusters of 10": (lambda: clustered(40), BY_CLUSTER),
    "Slope, 10 clusters of 10": (lambda: clustered(10), BY_CLUSTER),
    "Logit slope, n=200": (
        binary,
        {name: partial(METHODS[name], family="binomial") for name in ("pairs", "parametric")},
    ),
    "Mean of an AR(1), 0.5, n=500": (
        autoregression,
        {f"{sim} blocks of 15": partial(mean_in_blocks, sim=sim) for sim in ("fixed", "geom")},
    ),
}


def coverage(simulate: Callable[[], Any], run: Callable[[Any], Any], samples: int) -> list[str]:
    set_seed(1)
    # Every method of a design sees the same samples.
    results = [run(data) for data in [simulate() for _ in range(samples)]]
    cells = []
    for kind in KINDS:
        limits = [limit for result in results if (limit := getattr(result, kind)) is not None]
        held = sum(lower <= TRUTH <= upper for lower, upper in limits)
        cells.append(f"{100 * held / len(limits):.1f}" if limits else "")
    return cells


def placebo_law(treated: int, states: int = 20, years: int = 10) -> Any:
    """Difference in differences, for a law without effect in states whose shocks persist."""
    state, year = np.divmod(np.arange(states * years), years)
    shocks = rnorm(states * years).reshape(states, years).cumsum(axis=1).ravel()
    data = {"y": shocks, "law": 1.0 * ((state < treated) & (year >= years // 2))}
    return lm("y ~ law + factor(state) + factor(year)", data | {"state": state, "year": year})


def excludes_zero(limits: Any) -> bool:
    lower, upper = np.ravel(limits)
    return not lower <= 0 <= upper


TESTS: dict[str, Callable[[Any], bool]] = {
    "Clustered t test": lambda fit: excludes_zero(confint(fit, "law", cluster="state")),
    "Wild cluster interval, studentized": lambda fit: excludes_zero(
        boot_ci(boot_fit(fit, R, "wild", cluster="state"), type="stud", index="law").student
    ),
    "`boot_test`": lambda fit: boot_test(fit, "law = 0", "state", R).p_value <= 0.05,
}


def sizes(treated: int, samples: int) -> list[str]:
    set_seed(1)
    fits = [placebo_law(treated) for _ in range(samples)]
    return [f"{100 * sum(map(rejects, fits)) / samples:.1f}" for rejects in TESTS.values()]


if __name__ == "__main__":
    samples = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    warnings.simplefilter("ignore", FormulaCVWarning)
    print("| Data | Method | Normal | Basic | Studentized | Percentile | BCa |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for design, (simulate, methods) in DESIGNS.items():
        for position, (method, run) in enumerate(methods.items()):
            cells = ["" if position else design, method, *coverage(simulate, run, samples)]
            print(f"| {' | '.join(cells)} |", flush=True)
    print(f"\n| Treated states, of 20 | {' | '.join(TESTS)} |\n|--:|--:|--:|--:|")
    for treated in (1, 2, 5, 10):
        print(f"| {treated} | {' | '.join(sizes(treated, samples))} |", flush=True)
