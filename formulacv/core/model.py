"""The contract between a fitted model and everything that resamples it."""

import copy
from abc import abstractmethod
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from formulacv.arguments import choice, number, share, shown, whole_number
from formulacv.core import prediction
from formulacv.core.costs import Cost, CostFunction, named_cost
from formulacv.core.plans import Plan
from formulacv.core.prediction import Predictions
from formulacv.core.response import Response, class_response, response_for
from formulacv.core.shortcuts import BootstrapShortcut, PredictionShortcut, Shortcut
from formulacv.errors import ArgumentError, ArgumentTypeError, counted
from formulacv.formula.building import updated_frame
from formulacv.formula.design_info import DesignInfo, design_info
from formulacv.formula.frame import ModelFrame, Rows
from formulacv.formula.panel import Grouping
from formulacv.keywords import explained
from formulacv.linalg.families import GAUSSIAN, Binomial, Family, family_of
from formulacv.results import Report, Result
from formulacv.rng.stream import Stream, seeded
from formulacv.user_data import Data, widened

_MOST_SIMULATED = 10**8
_TIED_TO_REFIT = {"shortcut", "prediction_shortcut", "bootstrap_shortcut", "refit_candidates"}
_ROW_ARGUMENTS = ("data", "subset", "weights", "offset")


class Model(Result):
    """Base of every fitted model: a recipe, with the rows that it was fitted to.

    A model writes `refit` and `predict_rows`. It then has `predict`, `fitted`, `residuals` and
    `update`, and works in `cv`, `compare`, `validation_set` and `boot_fit`.

    Attributes
    ----------
    frame : ModelFrame
        The rows, and the formula learned on them.

    Examples
    --------
    >>> class Median(Model):
    ...     def __init__(self, frame):
    ...         self.frame, self.level = frame, np.median(frame.response)
    ...     def refit(self, frame):
    ...         return Median(frame)
    ...     def predict_rows(self, rows):
    ...         return np.full(len(rows.matrix), self.level)
    >>> fit = Median(model_frame("mpg ~ 1", load_data("Auto")))
    >>> round(cv(fit, cost="mae", seed=1).error, 2)
    6.59
    """

    frame: ModelFrame

    # The attributes that `refit` reads and `update` may change,
    # and the argument that picks a candidate.
    settings: ClassVar[tuple[str, ...]] = ()
    candidate_argument: ClassVar[str] = "candidate"
    # Whether its `candidates` ascend from richest to simplest instead, as neighbours do.
    simplest_is_last: ClassVar[bool] = False
    # Whether it keeps only some of the columns offered, so that its standard errors are too small.
    selects_columns: ClassVar[bool] = False
    # Whether a penalty biases its coefficients, so that no bootstrap interval covers as it says.
    is_penalised: ClassVar[bool] = False
    # Whether another library fits it, and so should choose its own threads.
    is_foreign: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(name := vars(cls).get("family"), str):
            cls.family = family_of(name)  # type: ignore[assignment, method-assign]
        # A shortcut equals the refit that it was written for, so another refit cannot inherit it.
        if "refit" in vars(cls):
            for name in _TIED_TO_REFIT - vars(cls).keys():
                setattr(cls, name, getattr(Model, name))

    # What every model writes.

    @abstractmethod
    def refit(self, frame: ModelFrame) -> "Model":
        """The whole recipe, selection and tuning included, run on another frame's rows.

        The result's own frame builds the rows that it predicts, and may have another formula.
        """

    @abstractmethod
    def predict_rows(self, rows: Rows) -> np.ndarray:
        """Predictions for rows built by `frame`'s design, as rows x candidates x outputs.

        An axis of length one may be left out. The one output of a model with a `family` is the
        mean. A classifier's are the position of the predicted class in `classes` and then, if it
        has them, each class's probability.
        """

    # What a model may say otherwise.

    @property
    def family(self) -> Family | None:
        """The family whose link and deviance apply; `None` for a classifier without one.

        A subclass may just name it: ``family = "poisson"``.
        """
        return GAUSSIAN

    @property
    def candidates(self) -> pd.Index | None:
        """Labels for the model's sizes, penalties or components, from simplest to richest."""
        return None

    @property
    def default_cost(self) -> str | CostFunction | Cost:
        """The cost by which `cv` judges the model unless told otherwise."""
        if self.family is None:
            return "misclassification"
        return "brier" if isinstance(self.family, Binomial) else "mse"

    @property
    def description(self) -> str:
        """The recipe in a few words, for printouts."""
        return type(self).__name__

    @property
    def recipe_formula(self) -> str:
        """The formula from which `refit` starts, which selection may have shortened."""
        return self.frame.formula.text

    @property
    def recipe_frame(self) -> ModelFrame:
        """The frame of `recipe_formula`, on the same rows."""
        return self.frame

    @property
    def has_additive_errors(self) -> bool:
        """Whether fitted values plus resampled residuals make a response like the real one."""
        return False

    @property
    def default_units(self) -> Grouping | None:
        """The groups that a bootstrap should keep whole unless it is told otherwise."""
        return None

    def level_codes(self) -> dict[str, np.ndarray]:
        """Each row's level in every factor or group whose levels have effects of their own."""
        frame = self.recipe_frame
        names = [frame.formula.variables[position].name for position in frame.design.factors()]
        return dict(zip(names, frame.factor_codes()))

    def refit_candidates(self, frame: ModelFrame) -> "Model":
        """Like `refit`, but at this fit's `candidates`, so that errors or estimates line up."""
        return self.refit(frame)

    def break_ties(self, outputs: np.ndarray) -> np.ndarray:
        """`outputs` with tied classes drawn from the current stream.

        `predict_rows` must not draw, since it may run on a worker or be skipped by a shortcut.
        """
        return outputs

    def by_case(self) -> "Model":
        """This fit with a row for each case, if its weights count cases. Those are resampled."""
        return self

    def at_least_error(self) -> "Model":
        """This fit at its own tuning's least error, if it had settled for a simpler choice."""
        return self

    def with_settings(self, **changes: Any) -> Self:
        """A model whose `refit` uses other `settings`, and which is good for nothing else."""
        twin = copy.copy(self)
        vars(twin).update(changes)
        return twin

    def simulator(self, stream: Stream) -> Callable[[int], np.ndarray]:
        """A function that draws so many responses from the fitted model, one a row."""
        raise ArgumentError(f"{self.description} has no law to simulate from. Resample its pairs.")

    def shortcut(self, plan: Plan) -> Shortcut | None:
        """A batched equal of `refit_candidates` on each of the plan's splits, if there is one."""
        return None

    def prediction_shortcut(self, plan: Plan) -> PredictionShortcut | None:
        """Like `shortcut`, but it gives the held-out predictions themselves."""
        return None

    def bootstrap_shortcut(self, clusters: np.ndarray | None) -> BootstrapShortcut["Model"] | None:
        """A batched equal of `refit` on resamples of rows or of `clusters`, if there is one."""
        return None

    # What every model gets.

    @property
    def formula(self) -> str:
        """The formula, in R's spelling."""
        return self.frame.formula.text

    @property
    def data(self) -> pd.DataFrame:
        """The rows of the data that the model was fitted to, repeats included, in 64 bits."""
        frame = self.frame
        if not frame.source.names:
            return pd.DataFrame(index=frame.index)
        data = widened(frame.source.frame.take(frame.rows))
        if frame.simulated and frame.formula.response:
            # The original response would pass for the simulated one.
            return data.drop(columns=frame.formula.response.column_names(), errors="ignore")
        return data

    @cached_property
    def design_info(self) -> DesignInfo:
        """The design as a `patsy.DesignInfo`, with R's names for its columns and terms."""
        return design_info(self.frame)

    @cached_property
    def response(self) -> Response:
        family = self.family
        return class_response(self.frame) if family is None else response_for(self.frame, family)

    @property
    def y(self) -> np.ndarray:
        """The response as numbers; for classes, positions in `classes`."""
        return self.response.y

    @property
    def classes(self) -> tuple[Hashable, ...] | None:
        """The response's classes, if each row belongs to one."""
        return self.response.classes

    @property
    def nobs(self) -> int:
        """The number of rows used, not counting those of zero weight."""
        weights = self.response.weights
        return self.frame.n if weights is None else int(np.count_nonzero(weights))

    def outputs(self, rows: Rows) -> np.ndarray:
        """`predict_rows` as rows x candidates, and for a classifier x outputs."""
        shape = len(rows.matrix), 1 if (labels := self.candidates) is None else len(labels)
        values = np.asarray(self.predict_rows(rows), dtype=float)
        wanted = [size for size in shape if size != 1]
        found = [size for size in values.shape if size != 1]
        if (found if self.family else found[: len(wanted)]) != wanted:
            raise ArgumentError(
                f"{type(self).__name__}.predict_rows gave the shape {values.shape} for {shape[0]} "
                f"rows and {counted(shape[1], 'candidate')}. It must be rows x candidates."
            )
        return values.reshape(*shape, -1) if self.family is None else values.reshape(shape)

    @cached_property
    def has_probabilities(self) -> bool:
        """Whether a classifier without a family also gives each class's probability."""
        return (
            self.family is None
            and self.outputs(self.frame.own_rows.take(np.array([0]))).shape[2] > 1
        )

    def cost(self, given: str | CostFunction | Cost | None = None, threshold: float = 0.5) -> Cost:
        """The cost that a user's `cost=` names, or the model's default."""
        return named_cost(
            self.default_cost if given is None else given,
            self.family,
            self.classes,
            self.has_probabilities,
            share("threshold", threshold),
        )

    def estimates(self) -> pd.Series | pd.DataFrame:
        """What `boot_fit` resamples unless it is given a statistic: the coefficients."""
        if not hasattr(self, "coef"):
            raise ArgumentError(
                f"{self.description} has no coefficients. Say what to bootstrap, as in "
                "statistic=lambda fit: predict(fit, newdata)."
            )
        return self.coef()

    def predict(
        self,
        newdata: Data | None = None,
        type: str | None = None,
        threshold: float = 0.5,
        candidate: Hashable | list[Hashable] | None = None,
    ) -> Predictions:
        """Predict the rows used or new ones, with NaN for an incomplete row.

        Parameters
        ----------
        newdata : DataFrame or dict, optional
        type : {"response", "link", "class", "prob"}, optional
            A classifier gives classes by default. "prob" gives each class's probability, and so
            does "response", except that with two classes it gives just the second's, as `glm`.
        threshold : float
            The probability above which ``type="class"`` gives the second of two classes.
        candidate : label or list, optional
            Of a model that has several; by default, all of them.

        Returns
        -------
        pandas.Series or pandas.DataFrame
        """
        labels, positions = self.candidates, slice(None)
        if candidate is not None:
            wanted = candidate if isinstance(candidate, list) else [candidate]
            if labels is None or (positions := labels.get_indexer(wanted)).min() < 0:
                known = "has none" if labels is None else f"has {shown(labels.tolist())}"
                raise ArgumentError(f"candidate={shown(candidate)}, but this model {known}.")
            labels = labels[positions] if isinstance(candidate, list) else None
        return self._predictions(
            lambda rows: self.outputs(rows)[:, positions],
            *self.frame.rows_of(newdata),
            candidates=labels,
            type=type or ("class" if self.family is None else "response"),
            threshold=threshold,
        )

    def _predictions(
        self,
        compute: Callable[[Rows], np.ndarray],
        rows: Rows,
        index: pd.Index,
        *,
        candidates: pd.Index | None = None,
        type: str = "response",
        threshold: float = 0.5,
        on_link: bool = False,
    ) -> Predictions:
        """Label what `compute` gives: `outputs` for some candidates, or their linear predictors."""
        family, classes = self.family, self.classes
        type = "prob" if not family and type in ("posterior", "raw") else type  # MASS's and e1071's
        kind = choice("type", type, ("response", "class", "link" if family else "prob"))
        values = prediction.on_complete_rows(compute, rows, self.frame.own_rows)
        if family and on_link != (kind == "link"):
            with np.errstate(all="ignore"):
                values = family.link.mean(values) if on_link else family.link.of(values)
        if kind == "class":
            if classes is None:
                raise ArgumentError(
                    "type='class' needs a binomial model of two classes. Use type='response'."
                )
            threshold, values = share("threshold", threshold), self.break_ties(values)
            return prediction.class_labels(classes, values, threshold, index, candidates)
        if family:
            return prediction.table_or_column(values, index, candidates)
        if classes is None or not self.has_probabilities:
            raise ArgumentError(f"{self.description} gives no probabilities. Use type='class'.")
        if kind == "response" and len(classes) == 2:
            return prediction.table_or_column(values[:, :, 2], index, candidates)
        return prediction.probabilities(classes, values, index, candidates)

    def fitted(self, *candidate: Any, **named: Any) -> Predictions:
        """The fitted means, or a classifier's classes, of the rows used; it takes a candidate."""
        named |= dict(zip([self.candidate_argument], candidate))
        return explained(self.predict)(type="response" if self.family else "class", **named)

    def residuals(self, *candidate: Any, **named: Any) -> Predictions:
        """The response less the fitted means; it takes a candidate."""
        if self.family is None:
            raise ArgumentTypeError("a classifier has no residuals. Use predict or cv.")
        return self.fitted(*candidate, **named).rsub(self.y, axis=0)

    def simulate(self, nsim: int = 1, seed: int | None = None) -> pd.DataFrame:
        """Responses drawn from the fitted model, a column for each; see the function `simulate`."""
        count = whole_number("nsim", nsim, 1, _MOST_SIMULATED // self.frame.n)
        response, names = self.response, [f"sim_{k + 1}" for k in range(count)]
        if response.weights is not None and not response.weights.all():
            raise ArgumentError("a row of weight zero has no law. Leave it out with subset=.")
        with seeded(seed) as stream:
            drawn = self.simulator(stream)(count).T
        if response.trials is not None:
            drawn = drawn * response.trials[:, None]
        if response.classes is not None and np.isin(drawn, (0, 1)).all():
            drawn = np.array(response.classes)[drawn.astype(np.intp)]
        return pd.DataFrame(drawn, self.frame.index, names)

    def update(self, formula: str | None = None, **changes: Any) -> "Model":
        """Run the recipe again with a changed formula or other arguments."""
        if unknown := changes.keys() - {*_ROW_ARGUMENTS, *self.settings}:
            raise ArgumentError(
                f"update cannot change {min(unknown)}. It takes a formula, "
                f"{', '.join([*_ROW_ARGUMENTS, *self.settings])}."
            )
        settings = {name: changes.pop(name) for name in self.settings if name in changes}
        recipe = self.with_settings(**settings) if settings else self
        return recipe.refit(updated_frame(self.frame, formula, **changes))

    def logLik(self) -> float:
        """The log-likelihood. A model that has one also says how many `parameters` it has."""
        raise ArgumentTypeError(f"{self.description} has no likelihood. Judge it with cv().")

    @property
    def has_true_likelihood(self) -> bool:
        """Whether `logLik` is that of a law for the data, and so compares with other models'."""
        return type(self).logLik is not Model.logLik

    @property
    def parameters(self) -> int:
        raise ArgumentTypeError(f"{self.description} must say how many `parameters` it estimates.")

    def AIC(self, k: float = 2) -> float:
        """Akaike's criterion on R's scale, with a penalty of `k` for each parameter."""
        return -2 * self.logLik() + number("k", k, 0) * self.parameters

    def BIC(self) -> float:
        """Schwarz's criterion on R's scale."""
        return self.AIC(float(np.log(self.nobs)))

    def summary(self) -> Result:
        """The fit itself, whose printout is its summary."""
        return self

    def to_frame(self) -> pd.DataFrame:
        """The actual and predicted response of each row used."""
        actual = self.y if self.family else np.array(self.classes)[self.y.astype(int)]
        predicted = pd.DataFrame(self.fitted())
        table = predicted.set_axis(["predicted"], axis=1) if self.candidates is None else predicted
        table.insert(0, "actual", actual)
        return table

    def _report(self) -> Report:
        classes = "" if self.family else f"{len(self.classes or ())} classes, "
        return [f"{self.description}: {self.formula}", classes + self.frame.row_count()]


def as_model(fit: object) -> Model:
    """`fit`, which must be one of our fitted models."""
    if isinstance(fit, Model):
        fit.frame.refuse_if_narrowed()
        return fit
    if isinstance(fit, str):
        remedy = "Fit the formula first, as in lm(formula, data), or use cv_glm or boot_glm."
    elif hasattr(fit, "get_params"):
        remedy = "Put a scikit-learn model behind a formula with estimator(formula, data, model)."
    else:
        remedy = (
            "Fit one with lm, glm or estimator; cv_glm and boot_glm also take a statsmodels result."
        )
    raise ArgumentTypeError(f"expected a fitted formulacv model, not {shown(fit)}. {remedy}")
