import numpy as np
import pytest
from threadpoolctl import threadpool_info

from formulacv.linalg.least_squares import solve
from formulacv.linalg.threads import threads_for


@pytest.mark.parametrize("n", [30, 20_000])
@pytest.mark.parametrize("shift", [0, 1e5])
def test_every_route_gives_the_weighted_solution(n, shift):
    rng = np.random.default_rng(0)
    centred, y, weights = rng.normal(size=(n, 5)), rng.normal(size=n), rng.random(n)
    centred[:, 0] = 1
    roots = np.sqrt(weights)
    want = np.linalg.lstsq(centred * roots[:, None], y * roots, rcond=None)[0]
    shifted = centred + [0, shift, 0, 0, 0]
    np.testing.assert_allclose(solve(shifted, y, weights).coefficients[1:], want[1:], rtol=1e-8)


def test_the_later_of_collinear_columns_is_dropped():
    a, b, c, y = np.random.default_rng(0).normal(size=(4, 20))
    solution = solve(np.c_[0 * a, a, b, 1e6 * (a - b), c, c], y)
    assert solution.kept.tolist() == [1, 2, 4]
    want = np.linalg.lstsq(np.c_[a, b, c], y, rcond=None)[0]
    np.testing.assert_allclose(solution.coefficients[solution.kept], want)
    new = np.array([[0, 2, 1, 1e6, 3, 3], [0, 2, 1, 0, 3, 3.0]])
    assert solution.inestimable(new).tolist() == [False, True]


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(4, 9)), rng.normal(size=4)
    solution = solve(x, y)
    assert solution.kept.tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(x @ solution.coefficients, y)


def test_the_thread_limit_is_lifted_by_its_last_holder():
    def counts():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    before = counts()
    with threads_for(10**6, 5):
        with threads_for(10**6, 5):
            pass
        assert min(counts()) == 1
    assert counts() == before


@pytest.mark.parametrize("n", [90, 500])
def test_hundreds_of_columns_with_copies_among_them(n):
    rng = np.random.default_rng(0)
    distinct, y = rng.normal(size=(n, 150)), rng.normal(size=n)
    solution = solve(distinct.repeat(2, axis=1), y)
    assert solution.kept.tolist() == list(range(0, 2 * min(n, 150), 2))
    want = np.linalg.lstsq(distinct[:, :n], y, rcond=None)[0]
    np.testing.assert_allclose(solution.coefficients[solution.kept], want, rtol=1e-8)
