"""Multivariate normal numbers, in the two orders in which R's packages draw them."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from formulacv.arguments import choice, flag, number
from formulacv.errors import ArgumentError
from formulacv.keywords import explained
from formulacv.rng.one_by_one import Floats
from formulacv.rng.parameters import MOST_DRAWS, numbers
from formulacv.rng.stream import seeded

_BLOCK = 1 << 16  # multiplications
_ROUNDING = float(np.sqrt(np.finfo(float).eps))


@explained
def mvrnorm(
    n: int = 1,
    mu: ArrayLike | None = None,
    Sigma: ArrayLike | None = None,
    tol: float = 1e-6,
    empirical: bool = False,
    *,
    seed: int | None = None,
) -> Floats:
    """Draw multivariate normal vectors, as ``mvrnorm`` in R's MASS package does.

    Parameters
    ----------
    n : int
        How many vectors to draw.
    mu : sequence of float
        The means. Required.
    Sigma : matrix
        The covariance matrix, which may be singular. Required.
    tol : float
        How far below zero an eigenvalue may be, as a share of the largest.
    empirical : bool
        Whether the sample itself has exactly these means and covariances.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray
        A row for each draw; as in R, a vector if `n` is 1.

    Examples
    --------
    >>> mvrnorm(2, [0, 10], [[2, 1], [1, 3]], seed=1).round(4)
    array([[ 0.2092,  8.4699],
           [-1.4116, 11.2831]])
    """
    n = int(number("n", n, 0, MOST_DRAWS))
    if mu is None or Sigma is None:
        raise ArgumentError("mvrnorm needs both mu and Sigma.")
    centre = numbers("mu", mu)
    p = len(centre)
    covariance = _covariance("Sigma", Sigma, "mu", p)
    values, vectors = _axes("Sigma", covariance, number("tol", tol, 0))
    if flag("empirical", empirical) and n <= p:
        raise ArgumentError(f"with empirical=True, n must exceed the {p} variables, not be {n}.")
    with seeded(seed) as stream:
        noise = stream.normals(n * p).reshape(p, n).T
    drawn = _mixed(_whitened(noise) if empirical else noise, (vectors * np.sqrt(values)).T, centre)
    return drawn[0] if n == 1 else drawn


@explained
def rmvnorm(
    n: int,
    mean: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    method: str = "eigen",
    *,
    seed: int | None = None,
) -> Floats:
    """Draw multivariate normal vectors, as ``rmvnorm`` in R's mvtnorm package does.

    Parameters
    ----------
    n : int
        How many vectors to draw.
    mean : sequence of float, optional
        The means; zeros by default.
    sigma : matrix, optional
        The covariance matrix, which may be singular; the identity by default.
    method : {"eigen", "svd", "chol"}
        The root of `sigma`: the first two give the symmetric one, the last a pivoted Cholesky.
    seed : int, optional
        Draw from a private stream with this seed.

    Returns
    -------
    numpy.ndarray
        A row for each draw.

    Examples
    --------
    >>> rmvnorm(2, [0, 10], [[2, 1], [1, 3]], seed=1).round(4)
    array([[-0.8026, 10.1089],
           [-0.6318, 12.4425]])
    """
    n = int(number("n", n, 0, MOST_DRAWS))
    method = choice("method", method, ("eigen", "svd", "chol"))
    if mean is None:
        if sigma is None:
            raise ArgumentError("rmvnorm needs mean or sigma, to know how many variables to draw.")
        mean = np.zeros(round(np.sqrt(len(numbers("sigma", sigma)))))
    centre = numbers("mean", mean)
    p = len(centre)
    covariance = np.eye(p) if sigma is None else _covariance("sigma", sigma, "mean", p)
    values, vectors = _axes("sigma", covariance, _ROUNDING)
    root = _cholesky(covariance) if method == "chol" else (vectors * np.sqrt(values)) @ vectors.T
    with seeded(seed) as stream:
        return _mixed(stream.normals(n * p).reshape(n, p), root, centre)


def _mixed(noise: Floats, root: Floats, centre: Floats) -> Floats:
    """`centre + noise @ root`, in blocks too small for BLAS to spend time waking threads."""
    rows = _BLOCK // root.size
    if rows < 64:  # wide enough for the threads to pay
        return centre + noise @ root
    drawn = np.empty(noise.shape)
    for start in range(0, len(noise), rows):
        np.matmul(noise[start : start + rows], root, out=drawn[start : start + rows])
    drawn += centre
    return drawn


def _covariance(name: str, value: ArrayLike, means: str, p: int) -> Floats:
    entries, shape = numbers(name, value), np.shape(value)
    if shape != (p, p) and not p == len(entries) == 1:
        raise ArgumentError(
            f"{name} must be a square matrix with a row for each of {means}'s {p} values, "
            f"but its shape is {shape}."
        )
    matrix = entries.reshape(p, p).T
    if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(matrix).max():
        raise ArgumentError(f"{name} must be symmetric.")
    return matrix


def _axes(name: str, covariance: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """Eigenvalues, largest first and none negative, and their vectors."""
    from scipy.linalg import eigh

    # Only this driver, on this triangle, gives the vectors the signs that they have in R.
    values, vectors = eigh(covariance, lower=True, driver="evr", check_finite=False)
    if values[0] < -tolerance * abs(values[-1]):
        raise ArgumentError(
            f"{name} is not a covariance matrix: it has a negative eigenvalue, {values[0]:.3g}."
        )
    return np.maximum(values[::-1], 0), vectors[:, ::-1]


def _cholesky(covariance: Floats) -> Floats:
    """The Cholesky factor that pivots on the largest variance left, in the variables' order."""
    from scipy.linalg.lapack import dpstrf

    factor, pivots, rank, _ = dpstrf(covariance)
    factor[rank:] = 0  # LAPACK leaves these rows unfinished
    return np.triu(factor)[:, np.argsort(pivots)]


def _whitened(noise: Floats) -> Floats:
    """The principal components of `noise`, scaled to a sample variance of 1."""
    centred = noise - noise.mean(axis=0)
    return np.linalg.svd(centred, full_matrices=False)[0] * np.sqrt(len(noise) - 1)
