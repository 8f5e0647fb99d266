import numpy as np
import pytest

from formulacv.models.components.solver import partial_least_squares, principal_components

BOTH = pytest.mark.parametrize("extract", [principal_components, partial_least_squares])


def problem(n, p, problems=3):
    rng = np.random.default_rng(n)
    x = rng.normal(size=(problems, n, p)) * rng.uniform(0.5, 3, p)
    return x, x[:, :, 0] + rng.normal(size=(problems, n))


def least_squares_along(directions, x, y):
    return directions @ np.linalg.lstsq(x @ directions, y, rcond=None)[0]


@pytest.mark.parametrize("shape", [(30, 6), (8, 40)])
def test_principal_components_are_the_leading_singular_vectors(shape):
    x, y = problem(*shape)
    for slopes, one_x, one_y in zip(principal_components(x, y, 4).slopes(), x, y):
        directions = np.linalg.svd(one_x)[2].T
        want = [least_squares_along(directions[:, :a], one_x, one_y) for a in range(1, 5)]
        np.testing.assert_allclose(slopes, want, atol=1e-11)


@pytest.mark.parametrize("shape", [(30, 6), (8, 40)])
def test_partial_least_squares_is_least_squares_on_a_krylov_space(shape):
    x, y = problem(*shape)
    for slopes, one_x, one_y in zip(partial_least_squares(x, y, 3).slopes(), x, y):
        powers = [np.linalg.matrix_power(one_x.T @ one_x, a) @ one_x.T @ one_y for a in range(3)]
        directions = np.linalg.qr(np.column_stack(powers))[0]
        want = [least_squares_along(directions[:, :a], one_x, one_y) for a in range(1, 4)]
        np.testing.assert_allclose(slopes, want, atol=1e-10)


@BOTH
@pytest.mark.parametrize("scaled", [True, False])
def test_all_components_of_raw_powers_give_least_squares(extract, scaled):
    rng = np.random.default_rng(0)
    x = rng.uniform(40, 230, 200)[:, None] ** np.arange(1, 9)
    x = (x - x.mean(axis=0)) / (x.std(axis=0) if scaled else 1)
    y = rng.normal(size=200)
    basis = np.linalg.qr(x)[0]
    fitted = x @ extract(x[None], y[None], 8).slopes()[0, -1]
    np.testing.assert_allclose(fitted, basis @ basis.T @ y, atol=1e-7)


@BOTH
def test_components_beyond_the_rank_add_nothing(extract):
    x, y = problem(30, 3)
    x = np.concatenate([x, x[:, :, :1] - x[:, :, 1:2], np.zeros((3, 30, 1))], axis=2)
    slopes = extract(x, y, 5).slopes()
    np.testing.assert_array_equal(slopes[:, 4], slopes[:, 2])
    np.testing.assert_allclose(
        slopes[:, 4], (np.linalg.pinv(x) @ y[:, :, None])[:, :, 0], atol=1e-9
    )
