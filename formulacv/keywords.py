"""Turns a call with the wrong arguments into an error that says what to write instead."""

import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from formulacv.errors import ArgumentTypeError, FormulaCVError, did_you_mean

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

# What R, statsmodels and scikit-learn call our arguments.
_OTHER_NAMES = {
    "b": ("boot_out",),
    "def_": ("defensive",),
    "R": ("B", "reps", "n_resamples"),
    "K": ("cv", "nfolds", "n_splits"),
    "nfolds": ("K", "cv"),
    "ncomp": ("n_components",),
    "conf": ("level", "confidence_level"),
    "level": ("conf", "alpha"),
    "newdata": ("data", "newx", "exog"),
    "s": ("lambda_",),
    "type": ("cov_type", "robust", "se_type"),
    "folds": ("foldid",),
    "seed": ("random_state",),
    "n_jobs": ("parallel", "ncpus"),
    "cost": ("scoring",),
    "cluster": ("clustid", "clusters"),
    "vcov": ("se",),
    "hypothesis": ("param",),
    "omit": ("coef_omit",),
    "digits": ("fmt",),
    "coef_map": ("keep",),
    "coef_rename": ("covariate_labels",),
    "fits": ("models",),
}
# Arguments that belong to another call.
_ELSEWHERE = {
    ("lm", "family"): "Use glm for other families.",
    **{
        (fitter, name): "Robust errors come after the fit: summary(fit, type='HC1', cluster=...)."
        for fitter in ("lm", "glm")
        for name in ("cluster", "robust", "cov_type", "vcov", "se_type", "clusters")
    },
    **{
        ("cv_glm", name): f"cv_glm draws R's own folds; use cv(fit, {name}=...)."
        for name in ("folds", "strata", "groups", "repeats", "unseen")
    },
    **{
        ("control", name): "Its quantiles need saddlepoints; use imp_quantile after tilt_boot."
        for name in ("alpha", "distn")
    },
    ("modelsummary", "column_labels"): "Pass the fits as a dict, whose keys head the columns.",
    **{
        ("modelsummary", name): "Drop rows from the table's to_frame()."
        for name in ("gof_omit", "gof_map", "omit_stat", "keep_stat")
    },
    ("summary", "dispersion"): "Write vcov=dispersion * vcov(fit), or fit a quasi family.",
    ("modelsummary", "se"): "Write vcov=, with a covariance or the name of one for each fit.",
    **{
        ("modelsummary", name): "The table has to_markdown(), to_latex() and to_html()."
        for name in ("output", "type", "out")
    },
    **{("anova", name): "For a robust test, use waldtest." for name in ("type", "vcov", "cluster")},
    ("vcovHC", "cluster"): "For clusters, use vcovCL.",
}


def signature_of(function: Callable[..., object]) -> inspect.Signature:
    """A function's signature, even if its annotations name what is not defined at run time."""
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)


def explained(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """`function`, with our error in place of Python's when the arguments do not fit it."""

    @functools.wraps(function)
    def call(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Returned:
        try:
            return function(*arguments, **keywords)
        except TypeError as error:
            explain(error, function, arguments, keywords)
            raise

    return call


def explain(
    error: TypeError, function: Any, arguments: tuple[Any, ...], keywords: Mapping[str, Any]
) -> None:
    """Raise our own error if `error` came from arguments that do not fit `function`."""
    if isinstance(error, FormulaCVError):
        return
    signature = signature_of(function)
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as mismatch:
        every = signature.parameters.values()
        names = [p.name for p in every if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        open_ended = any(p.kind is p.VAR_KEYWORD for p in every)
        unknown = next((name for name in keywords if name not in names and not open_ended), None)
        if unknown:
            raise unknown_argument(function.__name__, unknown, names) from None
        raise ArgumentTypeError(f"{function.__name__}(): {mismatch}.{_takes(names)}") from None


def unknown_argument(function: str, unknown: str, names: list[str]) -> ArgumentTypeError:
    hint = _hint(function, unknown, names) or _takes(names)
    return ArgumentTypeError(f"{function}() has no argument {unknown}=.{hint}")


def _takes(names: list[str]) -> str:
    return f" It takes {', '.join(names) or 'no other arguments'}."


def _hint(function: str, unknown: str, names: list[str]) -> str:
    if (function, unknown) in _ELSEWHERE:
        return f" {_ELSEWHERE[function, unknown]}"
    for name in names:
        # R completes the start of an argument's name.
        is_start = name.lower() == unknown.lower() or len(unknown) > 1 and name.startswith(unknown)
        if unknown in _OTHER_NAMES.get(name, ()) or is_start:
            return f" Write {name}=."
    return did_you_mean(unknown, names)
