"""Cross-validation, the bootstrap and model selection from R formulas, with R's numbers."""

from formulacv.datasets import load_data
from formulacv.errors import (
    ArgumentError,
    ArgumentTypeError,
    DataError,
    FitError,
    FitWarning,
    FormulaCVError,
    FormulaCVWarning,
    FormulaError,
    MissingExtraError,
)
from formulacv.rng.draws import rnorm, runif, sample
from formulacv.rng.stream import set_seed

__all__ = [
    "ArgumentError",
    "ArgumentTypeError",
    "DataError",
    "FitError",
    "FitWarning",
    "FormulaCVError",
    "FormulaCVWarning",
    "FormulaError",
    "MissingExtraError",
    "load_data",
    "rnorm",
    "runif",
    "sample",
    "set_seed",
]
