"""The bootstrap of any statistic, its intervals, and the specialised calls of R's boot package."""

from formulacv.bootstrap.approximate_intervals import abc_ci, norm_ci
from formulacv.bootstrap.envelopes import envelope
from formulacv.bootstrap.glm_diagnostics import glm_diag
from formulacv.bootstrap.importance import imp_moments, imp_prob, imp_quantile, imp_weights
from formulacv.bootstrap.linear import control, k3_linear, linear_approx, var_linear
from formulacv.bootstrap.record import freq_array
from formulacv.bootstrap.tilted import tilt_boot
from formulacv.bootstrap.tilting import exp_tilt, smooth_f

__all__ = [
    "abc_ci",
    "control",
    "envelope",
    "exp_tilt",
    "freq_array",
    "glm_diag",
    "imp_moments",
    "imp_prob",
    "imp_quantile",
    "imp_weights",
    "k3_linear",
    "linear_approx",
    "norm_ci",
    "smooth_f",
    "tilt_boot",
    "var_linear",
]
