from itertools import combinations

import numpy as np
import pytest

from formulacv.models.subsets import exhaustive as subsets_exhaustive
from formulacv.models.subsets.exhaustive import best_subsets


def problem(kind, seed, p=10, n=40):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p))
    if kind == "powers":
        x = rng.uniform(1, 3, n)[:, None] ** np.arange(p)
    elif kind == "twins":
        x[:, 1::2] = x[:, ::2] + 1e-5 * x[:, 1::2]
    elif kind == "correlated":
        x = (x + 3 * rng.normal(size=(n, 1))) * 10.0 ** rng.integers(-6, 6, p)
    slopes = rng.normal(size=p) * (rng.random(p) < rng.random()) / np.abs(x).max(axis=0)
    slopes[-1] += 1e6 * (kind == "dominant")
    return np.column_stack([x, x @ slopes + rng.normal(size=n)])


def rss(z, subset):
    return np.linalg.qr(z[:, [*subset, -1]], mode="r")[-1, -1] ** 2


@pytest.mark.parametrize("kind", ["plain", "correlated", "powers", "twins", "dominant"])
@pytest.mark.parametrize("seed", range(3))
def test_equals_trying_every_subset(kind, seed):
    z = problem(kind, seed)
    every = [sorted(rss(z, c) for c in combinations(range(10), size)) for size in range(1, 11)]
    for largest, nbest in [(10, 1), (10, 12), (5, 2), (2, 1), (1, 3)]:
        found = best_subsets(np.linalg.qr(z, mode="r"), largest, nbest, lambda _: None)
        want = [value for values in every[:largest] for value in values[:nbest]]
        np.testing.assert_allclose([rss(z, subset) for subset in found], want, rtol=1e-6)
        assert len(set(map(frozenset, found))) == len(found)


def test_pausing_between_batches_changes_nothing(monkeypatch):
    factor = np.linalg.qr(problem("correlated", 0, p=18), mode="r")
    at_once = best_subsets(factor, 18, 2, lambda _: None)
    monkeypatch.setattr(subsets_exhaustive, "_NODES_PER_BATCH", 3)
    pauses = []
    assert best_subsets(factor, 18, 2, pauses.append) == at_once
    assert len(pauses) > 5


def test_one_column():
    assert best_subsets(np.array([[2.0, 1.0], [0.0, 3.0]]), 1, 2, lambda _: None) == [[0]]
