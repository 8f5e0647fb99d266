"""Writes api.md from the docstrings: python docs/write_api.py"""

import inspect
import re
from functools import cached_property
from pathlib import Path

import formulacv
from formulacv.core.model import Model
from formulacv.results import Result

PAGE = Path(__file__).with_name("api.md")
TOPICS = {
    "Data and random numbers": "load_data set_seed sample runif rnorm",
    "Models": "lm glm model_matrix coef predict summary vcov confint fitted residuals hatvalues "
    "logLik AIC BIC anova update plot",
    "Cross-validation": "cv_glm cv validation_set rolling_origin compare screen estimator",
    "Bootstrap": "boot boot_glm tsboot boot_ci boot_array jackknife empinf jack_after_boot",
    "Selection and shrinkage": "regsubsets step glmnet cv_glmnet pcr plsr RMSEP MSEP R2 explvar "
    "validationplot",
}
# What cross-validation asks of a model, and results that no public call returns.
INTERNAL_MEMBERS = {*vars(Model), "frame"} - {"formula", "data", "classes", "family", "y"}
INTERNAL_RESULTS = {"Tuned", "ReplicateModel", "ComponentsModel"}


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


def result_classes(base=Result):
    for each in base.__subclasses__():
        public = each.__name__[0] != "_" and each.__name__ not in INTERNAL_RESULTS
        if public and each.__module__.startswith("formulacv") and not inspect.isabstract(each):
            yield each
        yield from result_classes(each)


def members(result):
    """A table row for each documented method and property that the class itself adds."""
    parents = [each for each in result.__mro__[1:] if each.__name__ in INTERNAL_RESULTS]
    for owner in [result, *parents]:
        for name, member in vars(owner).items():
            is_field = isinstance(member, (property, cached_property))
            wanted = is_field or inspect.isfunction(member)
            if wanted and member.__doc__ and name[0] != "_" and name not in INTERNAL_MEMBERS:
                first_paragraph = " ".join(inspect.getdoc(member).split("\n\n")[0].split())
                text = first_paragraph.replace("``", "`").replace("|", r"\|")
                yield f"| `{name if is_field else signature(member)}` | {text} |"


def page():
    parts = [
        "# API reference",
        "Every function is importable from `formulacv`. Positions count from 0. Every result "
        "prints as text or as a notebook table, and has `to_frame()`.",
        "\n".join(
            f"- {topic}: " + ", ".join(f"[{name}](#{name.lower()})" for name in names.split())
            for topic, names in TOPICS.items()
        )
        + "\n- [Results](#results), [errors and warnings](#errors-and-warnings)",
    ]
    for topic, names in TOPICS.items():
        parts.append(f"## {topic}")
        for function in (getattr(formulacv, name) for name in names.split()):
            heading = f"### {function.__name__}\n\n`{signature(function)}`"
            parts += [heading, markdown(function.__doc__)]
    parts += ["## Results", "Every fitted model has `formula`, and `data`: the rows that it used."]
    for result in sorted(set(result_classes()), key=lambda each: each.__name__):
        parts += [f"### {result.__name__}", markdown(result.__doc__)]
        if rows := list(members(result)):
            parts.append("\n".join(["| Member | Meaning |", "|---|---|", *rows]))
    parts += [
        "## Errors and warnings",
        "\n".join(["| Class | Is also | Meaning |", "|---|---|---|", *errors()]),
    ]
    return "\n\n".join(parts) + "\n"


def errors():
    for name in formulacv.__all__:
        if inspect.isclass(kind := getattr(formulacv, name)):
            bases = ", ".join(f"`{base.__name__}`" for base in kind.__bases__)
            yield f"| `{name}` | {bases} | {kind.__doc__.splitlines()[0]} |"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
