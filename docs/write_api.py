"""Writes api.md from the docstrings: python docs/write_api.py"""

import inspect
import re
from collections import ChainMap
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import formulacv
from formulacv import bootstrap
from formulacv.results import Result

PAGE = Path(__file__).with_name("api.md")
TOPICS = {
    "Data and random numbers": "load_data set_seed sample runif rnorm rexp rgamma rchisq rt rf "
    "rbeta rlogis rcauchy rlnorm rweibull rbinom rpois rgeom rnbinom rmultinom mvrnorm rmvnorm "
    "arima_sim",
    "Formulas": "model_matrix model_frame poly ns bs scale cut",
    "Models": "lm glm ivreg rq glm_nb multinom polr avg_slopes "
    "coef predict summary vcov confint fitted residuals hatvalues "
    "logLik AIC BIC anova modelsummary update simulate plot",
    "Panels": "feols plm fixef phtest pFtest plmtest",
    "Covariances and tests": "vcovHC vcovCL NeweyWest coeftest coefci linearHypothesis waldtest "
    "lrtest deltaMethod bptest bgtest dwtest resettest vif",
    "Classifiers": "lda qda naiveBayes knn knn_cv table prop_table",
    "Diagnostics and curves": "rstandard rstudent cooks_distance nobs deviance contrasts abline "
    "lines termplot",
    "Smoothing": "smooth_spline loess gam",
    "Cross-validation": "cv_glm cv validation_set rolling_origin compare screen estimator",
    "Bootstrap": "boot boot_fit boot_glm boot_test tsboot boot_ci boot_array jackknife empinf "
    "jack_after_boot replicate",
    "Uncertainty": "boot_error dm_test dml",
    "Selection and shrinkage": "regsubsets step glmnet cv_glmnet pcr plsr RMSEP MSEP R2 explvar "
    "validationplot",
}
# These are imported from a subpackage.
SPECIALISED = {
    "From formulacv.bootstrap": "abc_ci norm_ci envelope linear_approx var_linear k3_linear "
    "control freq_array exp_tilt smooth_f tilt_boot imp_weights imp_moments imp_prob imp_quantile "
    "glm_diag",
}
# What resampling and printouts ask of a result. architecture.md describes the models' contract.
INTERNAL_MEMBERS = [
    "adjusted_cluster_influence",
    "at_least_error",
    "bootstrap_shortcut",
    "bread",
    "break_ties",
    "closing_lines",
    "confidence_limits",
    "cost",
    "cost_title",
    "covariance",
    "default_cost",
    "description",
    "deviance_with",
    "df_tests",
    "errors",
    "estimated",
    "estimates",
    "factored_influence",
    "has_additive_errors",
    "has_probabilities",
    "has_true_likelihood",
    "inestimable",
    "labelled",
    "left_out",
    "level_codes",
    "means",
    "measures",
    "mention_dropped",
    "names",
    "noise_variance",
    "notes_on",
    "outputs",
    "own_covariance",
    "parameters",
    "pooled_covariance",
    "predict_at",
    "predict_rows",
    "prediction_errors",
    "prediction_shortcut",
    "problem",
    "recipe_formula",
    "recipe_frame",
    "refit",
    "refit_candidates",
    "regression",
    "robust_covariance",
    "scaled_residuals",
    "shortcut",
    "simulator",
    "single_splits",
    "standard_errors",
    "title",
    "used",
    "vcovHC",
    "with_settings",
    "ParametricModel.scores",
]
# No public call returns these. A subclass shows their members as its own.
INTERNAL_RESULTS = {
    "ClassModel",
    "ComponentsModel",
    "Discriminant",
    "LinearFit",
    "PanelFit",
    "Record",
    "RowScoresModel",
    "SandwichModel",
    "Smoother",
    "Tuned",
}


def signature(function):
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return f"{function.__name__}{inspect.Signature(parameters)}"


def markdown(docstring):
    """A numpydoc string as Markdown; fields become a list."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(docstring), flags=re.M)
    parts = [opening.strip()]
    for title, body in zip(rest[::2], rest[1::2]):
        if title == "Examples":
            parts.append(f"```python\n{body.strip()}\n```")
        elif title in ("Parameters", "Attributes", "Returns"):
            fields = re.findall(r"^(\S.*)((?:\n +.*|\n(?=\n +))*)", body, flags=re.M)
            parts += [f"{title}:", "\n".join(field(*each) for each in fields)]
        else:
            parts.append(body.strip())
    return re.sub(r"(?<!`)``(?!`)", "`", "\n\n".join(parts))


def field(heading, text):
    name, _, kind = heading.partition(" : ")
    label = f"`{name}`" + (f" ({kind})" if kind else "")
    return f"- {label}: {' '.join(text.split())}".rstrip(": ")


def is_internal(result):
    return result.__name__[0] == "_" or result.__name__ in INTERNAL_RESULTS


def result_classes(base=Result):
    for each in base.__subclasses__():
        if each.__module__.startswith("formulacv") and not is_internal(each):
            yield each
        yield from result_classes(each)


def members(result):
    """A table row for each documented method and property that the class itself adds."""
    owners = [result, *takewhile(is_internal, result.__mro__[1:])]
    for name, member in ChainMap(*map(vars, owners)).items():
        is_field = isinstance(member, (property, cached_property))
        hidden = name[0] == "_" or {name, f"{result.__name__}.{name}"} & set(INTERNAL_MEMBERS)
        if (is_field or inspect.isfunction(member)) and member.__doc__ and not hidden:
            first_paragraph = " ".join(inspect.getdoc(member).split("\n\n")[0].split())
            text = first_paragraph.replace("``", "`").replace("|", r"\|")
            yield f"| `{name if is_field else signature(member)}` | {text} |"


def inheritance(result):
    parent = next(each for each in result.__mro__[1:] if not is_internal(each))
    link = f"[{parent.__name__}](#{parent.__name__.lower()})"
    return [] if parent is Result else [f"It also has all that a {link} has."]


def page():
    topics = TOPICS | SPECIALISED
    parts = [
        "# API reference",
        "Every function is importable from `formulacv`, unless its heading names a subpackage. "
        "Positions count from 0. Every result prints as text or as a notebook table, and has "
        "`to_frame()`.",
        "\n".join(
            f"- {topic}: " + ", ".join(f"[{name}](#{name.lower()})" for name in names.split())
            for topic, names in topics.items()
        )
        + "\n- [Results](#results), [errors and warnings](#errors-and-warnings)",
    ]
    for topic, names in topics.items():
        home = bootstrap if topic in SPECIALISED else formulacv
        parts.append(f"## {topic}")
        for function in (getattr(home, name) for name in names.split()):
            heading = f"### {function.__name__}\n\n`{signature(function)}`"
            parts += [heading, markdown(function.__doc__)]
    parts += ["## Results"]
    for result in sorted(set(result_classes()), key=lambda each: each.__name__):
        parts += [f"### {result.__name__}", markdown(result.__doc__), *inheritance(result)]
        if rows := list(members(result)):
            parts.append("\n".join(["| Member | Meaning |", "|---|---|", *rows]))
    parts += [
        "## Errors and warnings",
        "\n".join(["| Class | Is also | Meaning |", "|---|---|---|", *errors()]),
    ]
    return "\n\n".join(parts) + "\n"


def errors():
    for name in formulacv.__all__:
        if inspect.isclass(kind := getattr(formulacv, name)) and issubclass(kind, Exception):
            bases = ", ".join(f"`{base.__name__}`" for base in kind.__bases__)
            yield f"| `{name}` | {bases} | {kind.__doc__.splitlines()[0]} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
