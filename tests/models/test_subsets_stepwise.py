import numpy as np
import pytest

from formulacv.models.subsets.stepwise import backward, forward, sequential_replacement


def problem(kind, n=40, p=8):
    rng = np.random.default_rng(p)
    x = rng.normal(size=(n, p)) + 2 * rng.normal(size=(n, 1))
    if kind == "powers":
        x = rng.uniform(40, 230, n)[:, None] ** np.arange(p)
    return np.column_stack([x, x[:, :4] @ (3 / x[:, :4].max(axis=0)) + rng.normal(size=n)])


def rss(z, subset):
    return np.linalg.qr(z[:, [*subset, -1]], mode="r")[-1, -1] ** 2


def floors(z):
    return 1e-14 * np.square(z[:, :-1]).sum(axis=0)


def ignore(count):
    pass


@pytest.mark.parametrize("z", [problem("plain"), problem("powers"), problem("plain", 12, 50)])
def test_forward_lists_the_best_additions(z):
    largest, chosen, want = min(z.shape) - 2, [], []
    for _ in range(largest):
        others = [j for j in range(z.shape[1] - 1) if j not in chosen]
        ranked = sorted(others, key=lambda j: rss(z, [*chosen, j]))
        want += [[*chosen, j] for j in ranked[:2]]
        chosen.append(ranked[0])
    assert forward(z, floors(z), largest, 2, ignore) == want


def test_forward_never_adds_a_dependent_column():
    z = problem("plain", p=4)
    z = np.column_stack([z[:, :-1], 3 * z[:, :-1], np.zeros(len(z)), z[:, -1]])
    assert sorted(forward(z, floors(z), 9, 1, ignore)[-1]) == [0, 1, 2, 3]


@pytest.mark.parametrize("kind", ["plain", "powers"])
def test_backward_lists_the_best_deletions(kind):
    z = problem(kind)
    want = [list(range(8))]
    while len(want[0]) > 1:
        smaller = [[j for j in want[0] if j != dropped] for dropped in want[0]]
        want = sorted(smaller, key=lambda subset: rss(z, subset))[:2] + want
    assert backward(np.linalg.qr(z, mode="r"), 8, 2, ignore) == want


@pytest.mark.parametrize("z", [problem("plain", p=15), problem("powers"), problem("plain", 12, 30)])
def test_no_exchange_improves_on_sequential_replacement(z):
    found = sequential_replacement(z, floors(z), 7, 1, ignore)
    assert list(map(len, found)) == list(range(1, 8))
    for subset, greedy in zip(found, forward(z, floors(z), 7, 1, ignore)):
        others = set(range(z.shape[1] - 1)) - set(subset)
        rivals = [greedy, *({*subset, new} - {old} for old in subset for new in others)]
        assert rss(z, subset) <= min(rss(z, rival) for rival in rivals) * (1 + 1e-8)
