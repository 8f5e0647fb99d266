"""Every function, operator and constant that a formula can name."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from formulacv.formula import dates, factors, splines, transforms
from formulacv.formula import operators as op
from formulacv.formula.contrasts import Contrast, for_levels, with_reference
from formulacv.formula.values import (
    Logical,
    Setting,
    Unusable,
    Value,
    count,
    is_missing,
    observed,
    scalar,
    vector,
)


@dataclass(frozen=True)
class Function:
    """Something to call. `role` says how it treats rows.

    "rowwise": each row's answer depends on that row alone. "transform": `call` learns from the
    training rows, and returns what is then applied to any rows. "summary": it reduces the
    training rows to a few values. "setting": it takes and gives a few values. "lag": it looks along
    time (see `lags.py`). The user's own are "stateful", for the class of one of Patsy's stateful
    transforms, or else "opaque".

    Its first `data` parameters take a value for each row (`None` means all of them), and
    the others are settings.
    """

    role: str
    call: Callable[..., Any]
    data: int | None = 1
    # Whether it turns a factor's levels into something else, so that they need no checking.
    reads_text: bool = False
    # Whether None may stand for an argument that is left out, as in np.clip(x, 2, None).
    takes_none: bool = False
    # For a summary that only order statistics decide: from its settings, which ones.
    reads: Callable[..., tuple[transforms.Reading, ...]] | None = None

    @property
    def learns(self) -> bool:
        return self.role in ("transform", "summary", "stateful")

    @property
    def is_users(self) -> bool:
        return self.role in ("opaque", "stateful")

    @cached_property
    def _parameters(self) -> tuple[list[str], list[str], list[str], bool]:
        every = list(inspect.signature(self.call).parameters.values())
        plain = [p for p in every if p.kind is p.POSITIONAL_OR_KEYWORD]
        return (
            [p.name for p in plain],
            [p.name for p in every if p.kind is p.KEYWORD_ONLY],
            [p.name for p in plain if p.default is p.empty],
            any(p.kind is p.VAR_POSITIONAL for p in every),
        )

    def match(self, keywords: Sequence[str]) -> list[str]:
        """The parameter that each argument fills, by R's rules; "" where it is data."""
        plain, named_only, required, variadic = self._parameters
        filled = [self._completed(key, plain + named_only) if key else "" for key in keywords]
        free = iter(name for name in plain if name not in filled)
        filled = [name or next(free, "") for name in filled]
        if "" in filled and not variadic:
            raise Unusable(f"too many arguments; it takes {', '.join(plain) or 'none'}")
        for name in required:
            if name not in filled:
                raise Unusable(f"the argument {name} is missing")
        if variadic and "" not in filled and self.role != "setting":
            raise Unusable("it needs an argument")
        if any(name and filled.count(name) > 1 for name in plain + named_only):
            raise Unusable("an argument is given twice")
        return filled

    def data_parameters(self) -> list[str]:
        return self._parameters[0][: self.data]

    @staticmethod
    def _completed(keyword: str, parameters: list[str]) -> str:
        key = {"from": "start", "contr": "contrast"}.get(keyword, keyword.lower().replace(".", "_"))
        matches = [key] if key in parameters else [p for p in parameters if p.startswith(key)]
        if len(matches) != 1:
            raise Unusable(f"it has no argument {keyword!r}; it takes {', '.join(parameters)}")
        return matches[0]


def _unary(ufunc: Callable[..., Any], x: Value) -> Any:
    return op.elementwise(ufunc, x)


def _binary(ufunc: Callable[..., Any], x: Value, y: Value) -> Any:
    return op.elementwise(ufunc, x, y)


def _rowwise(call: Callable[..., Any], *bound: Any, data: int | None = None) -> Function:
    return Function("rowwise", partial(call, *bound) if bound else call, data)


# Summaries skip missing values whatever na.rm says: R's NA would only empty the model.
def _reduced(reduce: Callable[..., Any], x: Value, na_rm: Value | None = None) -> np.ndarray:
    return np.array([reduce(observed(x))])


def _of_all(reduce: Callable[..., Any], *parts: Value, na_rm: Value | None = None) -> np.ndarray:
    return _reduced(reduce, op.concatenate(*parts))


def _mean(x: Value, trim: Setting = 0, na_rm: Value | None = None) -> np.ndarray:
    values, share = observed(x), scalar(trim, "trim")
    if share >= 0.5:
        return np.array([np.median(values)])
    cut = int(len(values) * max(share, 0))
    return np.array([(np.sort(values)[cut:-cut] if cut else values).mean()])


def _spread(
    root: bool, lost: int, x: Value, na_rm: Value | None = None, ddof: Value | None = None
) -> np.ndarray:
    values = observed(x)
    degrees = len(values) - (lost if ddof is None else scalar(ddof, "ddof"))
    variance = np.array([((values - values.mean()) ** 2).sum()]) / degrees
    return np.sqrt(variance) if root else variance


def _quantile(
    whole: float,
    x: Value,
    probs: Value | None = None,
    na_rm: Value | None = None,
    names: Value | None = None,
    q: Value | None = None,
) -> np.ndarray:
    return transforms.quantiles(observed(x), _asked_for(whole, probs, q)[0].shares)


def _asked_for(
    whole: float, probs: Value | None = None, q: Value | None = None, **others: Value
) -> tuple[transforms.Quantiles]:
    given = q if probs is None else probs
    return (transforms.Quantiles(np.linspace(0, 1, 5) if given is None else vector(given) / whole),)


def _always(shares: tuple[float, ...], **settings: Value) -> tuple[transforms.Quantiles]:
    return (transforms.Quantiles(np.array(shares)),)


def _interquartile_range(values: np.ndarray) -> float:
    return float(np.diff(transforms.quantiles(values, np.array([0.25, 0.75])))[0])


def _median_deviation(values: np.ndarray) -> float:
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))


def _length(x: Value) -> np.ndarray:
    return np.array([len(is_missing(x))], dtype=float)


def _range(*parts: Value, na_rm: Value | None = None) -> np.ndarray:
    return transforms.quantiles(observed(op.concatenate(*parts)), np.array([0.0, 1.0]))


def _check_axis(axis: Any) -> None:
    if axis is not None and scalar(axis, "axis") not in (0, -1):
        raise Unusable("the second argument is the axis. For the larger of two, write pmax(x, y)")


def _along(reduce: Callable[..., Any], x: Value, axis: Value | None = None) -> np.ndarray:
    _check_axis(axis)
    return _reduced(reduce, x)


def _spread_along(
    root: bool, lost: int, x: Value, axis: Value | None = None, ddof: Value | None = None
) -> np.ndarray:
    _check_axis(axis)
    return _spread(root, lost, x, ddof=ddof)


def _clip(x: Value, lower: Value | None = None, upper: Value | None = None) -> Any:
    x = x if lower is None else op.elementwise(np.maximum, x, lower)
    return x if upper is None else op.elementwise(np.minimum, x, upper)


def _fill_missing(x: Value, value: Any) -> Any:
    return op.if_else(op.is_na(x), value, x)


def _numpy_round(x: Value, decimals: Setting = 0) -> np.ndarray:
    return np.round(vector(x), count(decimals, "decimals", -15, 15))


def _summary(
    call: Callable[..., Any], *bound: Any, at: tuple[float, ...] | None = None
) -> Function:
    """`at` lists the quantiles that decide it, if any do."""
    return Function("summary", partial(call, *bound), reads=partial(_always, at) if at else None)


def _quantiles_out_of(whole: float) -> Function:
    return Function("summary", partial(_quantile, whole), reads=partial(_asked_for, whole))


_SHARES = {"min": (0.0,), "median": (0.5,), "max": (1.0,)}


_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": op.power}
_ARITHMETIC |= {"%%": np.mod, "%": np.mod, "%/%": np.floor_divide, "//": np.floor_divide}
_COMPARISONS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}
_COMPARISONS |= {"==": np.equal, "!=": np.not_equal}

INFIX = {
    **{sign: _rowwise(_binary, ufunc) for sign, ufunc in _ARITHMETIC.items()},
    **{sign: _rowwise(op.compare, test) for sign, test in _COMPARISONS.items()},
    "&": _rowwise(op.both),
    "|": _rowwise(op.either),
    "%in%": _rowwise(op.among, data=1),
    ":": Function("setting", op.sequence, data=0),
}
PREFIX = {
    "-": _rowwise(_unary, np.negative),
    "+": _rowwise(_unary, np.positive),
    "!": _rowwise(op.negation),
    "~": _rowwise(op.negation),
}

_MATHS = "abs sqrt exp expm1 log2 log10 log1p sin cos tan sinh cosh tanh floor trunc sign"
_INVERSES = "sin cos tan sinh cosh tanh"
_SPECIAL = {"plogis": "expit", "qlogis": "logit", "pnorm": "ndtr", "qnorm": "ndtri"}
_SPECIAL |= {"gamma": "gamma", "lgamma": "gammaln"}
# As numpy and pandas have them, with an axis where R has more data or an option.
_PYTHON_SUMMARIES = {
    **{
        name: _summary(_along, getattr(np, name), at=_SHARES.get(name))
        for name in ["mean", "median", "sum", "min", "max"]
    },
    "quantile": _quantiles_out_of(1),
}
_FACTOR = Function("transform", factors.MakeFactor, reads_text=True)
_ORDERED = Function("transform", factors.MakeOrdered, reads_text=True)
_AS_NUMERIC = Function("rowwise", op.as_numeric, reads_text=True)

FUNCTIONS = {
    **{name: _rowwise(_unary, getattr(np, name)) for name in _MATHS.split()},
    **{f"a{name}": _rowwise(_unary, getattr(np, f"arc{name}")) for name in _INVERSES.split()},
    **{name: _rowwise(op.special, twin) for name, twin in _SPECIAL.items()},
    "ceiling": _rowwise(_unary, np.ceil),
    "atan2": _rowwise(_binary, np.arctan2),
    "log": _rowwise(op.log, data=1),
    "round": _rowwise(op.round_half_even, data=1),
    "signif": _rowwise(op.round_to_figures, data=1),
    "dnorm": _rowwise(op.normal_density),
    "factorial": _rowwise(op.factorial),
    "xor": _rowwise(op.exactly_one),
    "I": _rowwise(op.identity),
    "offset": _rowwise(op.identity),
    "ifelse": _rowwise(op.if_else),
    "pmin": _rowwise(op.parallel_extreme, np.minimum, np.fmin),
    "pmax": _rowwise(op.parallel_extreme, np.maximum, np.fmax),
    "cbind": _rowwise(op.bind_columns),
    "is.na": _rowwise(op.is_na),
    "as.logical": _rowwise(op.as_logical),
    "as.character": Function("rowwise", op.as_character, reads_text=True),
    "as.numeric": _AS_NUMERIC,
    "as.double": _AS_NUMERIC,
    "as.integer": Function("rowwise", op.as_integer, reads_text=True),
    "as.Date": Function("rowwise", dates.as_date, reads_text=True),
    "c": Function("setting", op.concatenate, data=0),
    "seq": Function("setting", op.sequence, data=0),
    "diff": Function("setting", op.differences),
    **{
        name: Function("setting", partial(with_reference, name.lower()), data=0)
        for name in ("Treatment", "Sum")
    },
    **{
        f"contr.{scheme}": Function("setting", partial(for_levels, scheme), data=0)
        for scheme in ("treatment", "sum", "helmert", "poly")
    },
    "mean": _summary(_mean),
    "median": _summary(_reduced, np.median, at=_SHARES["median"]),
    **{
        name: _summary(_of_all, getattr(np, name), at=_SHARES.get(name))
        for name in ("sum", "min", "max")
    },
    "quantile": _quantiles_out_of(1),
    "sd": _summary(_spread, True, 1),
    "var": _summary(_spread, False, 1),
    "IQR": _summary(_reduced, _interquartile_range, at=(0.25, 0.75)),
    "mad": _summary(_reduced, _median_deviation),
    "range": _summary(_range, at=(0.0, 1.0)),
    "length": _summary(_length),
    **dict.fromkeys(["poly", "polym"], Function("transform", transforms.Poly, data=None)),
    "scale": Function("transform", transforms.Scale),
    "center": Function("transform", transforms.Center),
    "standardize": Function("transform", transforms.Standardize),
    "cut": Function("transform", factors.CutFactor),
    "bs": Function("transform", splines.BSplines),
    "ns": Function("transform", splines.NaturalSplines),
    "cr": Function("transform", splines.CubicRegressionSplines),
    "cc": Function("transform", splines.CyclicSplines),
    "te": Function("transform", splines.TensorProduct, data=None),
    "factor": _FACTOR,
    "as.factor": _FACTOR,
    "ordered": _ORDERED,
    "as.ordered": _ORDERED,
    "relevel": Function("transform", factors.Relevel, reads_text=True),
    "C": Function("transform", factors.Contrasted, reads_text=True),
    "interaction": Function("transform", factors.Interaction, data=None, reads_text=True),
}

# Too short a name to hide a user's own function, even an imported one.
INDICATORS = Function("transform", factors.Indicators, data=2, reads_text=True)

# What x.astype(type) stands for.
CONVERSIONS = {
    "int": Function("rowwise", partial(op.as_type, np.trunc), reads_text=True),
    "float": Function("rowwise", partial(op.as_type, np.positive), reads_text=True),
    "bool": Function("rowwise", partial(op.as_type, op.as_logical), reads_text=True),
    "str": FUNCTIONS["as.character"],
    "category": _FACTOR,
}
TEXT_TO_DAYS = _rowwise(dates.from_text)
DAYS_TO_LABELS = _rowwise(dates.as_labels)

# As in pandas, x.std() divides by n - 1, while np.std(x) divides by n.
METHODS = {
    **_PYTHON_SUMMARIES,
    "std": _summary(_spread_along, True, 1),
    "var": _summary(_spread_along, False, 1),
    "abs": FUNCTIONS["abs"],
    "isna": FUNCTIONS["is.na"],
    "isin": INFIX["%in%"],
    "clip": Function("rowwise", _clip, data=None, takes_none=True),
    "fillna": _rowwise(_fill_missing),
    "round": _rowwise(_numpy_round, data=1),
}

_NUMPY_SUMMARIES = {
    **_PYTHON_SUMMARIES,
    "std": _summary(_spread_along, True, 0),
    "var": _summary(_spread_along, False, 0),
    "percentile": _quantiles_out_of(100),
}
NUMPY = {
    **_NUMPY_SUMMARIES,
    **{f"nan{name}": function for name, function in _NUMPY_SUMMARIES.items()},
    **{
        name: _rowwise(_unary if ufunc.nin == 1 else _binary, ufunc)
        for name, ufunc in vars(np).items()
        if isinstance(ufunc, np.ufunc) and ufunc.nout == 1 and ufunc.nin <= 2
        if ufunc.signature is None
    },
    "isnan": FUNCTIONS["is.na"],
    "where": FUNCTIONS["ifelse"],
    "isin": METHODS["isin"],
    "clip": METHODS["clip"],
    **dict.fromkeys(["round", "around"], METHODS["round"]),
    "amin": METHODS["min"],
    "amax": METHODS["max"],
    "fix": FUNCTIONS["trunc"],
    "array": FUNCTIONS["I"],
    "asarray": FUNCTIONS["I"],
}
# Pure functions of arrays, which are called as a user's function is. Nothing else in numpy can
# be reached: it also reads files and allocates at will.
OPAQUE_NUMPY = {
    *("argsort", "average", "cumprod", "cumsum", "digitize", "flip", "gradient", "interp"),
    *("nan_to_num", "ptp", "roll", "searchsorted", "sinc", "sort"),
}

_CONTRASTS = {name: Contrast(name) for name in ("treatment", "sum", "helmert", "diff", "poly")}
CONTRASTS = {
    spelling: contrast
    for scheme, contrast in _CONTRASTS.items()
    for spelling in (scheme, scheme.title(), f"{scheme.title()}()", f"contr.{scheme}")
}
CONSTANTS = {
    **dict.fromkeys(["TRUE", "True", "T"], Logical(np.ones(1))),
    **dict.fromkeys(["FALSE", "False", "F"], Logical(np.zeros(1))),
    **dict.fromkeys(["NULL", "None"]),
    **dict.fromkeys(["NaN", "np.nan"], np.array([np.nan])),
    **dict.fromkeys(["Inf", "np.inf"], np.array([np.inf])),
    **dict.fromkeys(["pi", "np.pi"], np.array([np.pi])),
    "np.e": np.array([np.e]),
    "NA": Logical(np.array([np.nan])),
}
