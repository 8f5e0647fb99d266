"""A Cholesky factor must trust what the inverse trusts, and no more."""

import numpy as np
import pytest

from formulacv.linalg.unit_grams import trusted_inverses, trusted_solutions


@pytest.mark.parametrize("singular", [False, True])
@pytest.mark.parametrize("p", [1, 2, 7, 40])
def test_solutions_and_trust_equal_those_of_the_inverses(p, singular):
    rng = np.random.default_rng(p)
    z = rng.normal(size=(200, 3 * p + 2, p + 1)) / np.sqrt(3 * p)
    z[:, :, 0] *= 10.0 ** rng.uniform(-5, 1, (200, 1))
    z[5, :, -1] = 0  # a perfect fit
    z[9, :, 0] *= not singular
    grams, limits = z.transpose(0, 2, 1) @ z, np.full(p, 1e6)
    inverses, expected = trusted_inverses(grams[:, :p, :p], limits)
    solutions, trusted = trusted_solutions(grams, limits)
    assert 0 < expected.sum() < 200
    np.testing.assert_array_equal(trusted, expected)
    np.testing.assert_allclose(solutions, (inverses @ grams[:, :p, p:])[:, :, 0], 1e-8, 1e-10)
