"""Makes model frames: from a user's call, or from an earlier frame with something changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from formulacv.errors import ArgumentError, DataError, FormulaError
from formulacv.formula.absorbing import Pieces, grouping_keys, with_powers
from formulacv.formula.across_rows import same_values
from formulacv.formula.editing import edited, names_in, split_at_bars
from formulacv.formula.expressions import Context
from formulacv.formula.formula import Formula, Variable, bind, expanded, parsed
from formulacv.formula.frame import ModelFrame
from formulacv.formula.functions import Function
from formulacv.formula.learning import learn
from formulacv.formula.limits import within_memory
from formulacv.formula.options import Option, Options, add_offset, subset_of, weights_of
from formulacv.formula.ready_matrix import matrix_formula
from formulacv.formula.scope import Scope
from formulacv.formula.source import NAMING_A_PANEL, RowVector, Source
from formulacv.formula.syntax import parse
from formulacv.formula.values import Value, take
from formulacv.keywords import explained
from formulacv.user_data import Data, PerRow, check_length


@explained
@within_memory
def model_frame(
    formula: str,
    data: Data | None,
    *,
    subset: PerRow | None = None,
    weights: PerRow | None = None,
    offset: PerRow | None = None,
    parts: Sequence[str] = (),
    needs_response: bool = True,
) -> ModelFrame:
    """Bind a formula to data, and find its complete rows.

    Parameters
    ----------
    formula, data, subset, weights, offset
        As in `lm`.
    parts : sequence of str
        A name for each part that the formula has after a bar, such as ``["instruments"]`` for
        ``y ~ x | z``. Each is a frame in the result's `parts`.
    needs_response : bool
        Whether a formula without a left side is an error.

    Returns
    -------
    ModelFrame
        With `matrix`, `response`, `weights`, `offset` and `parts` on the same rows.

    Examples
    --------
    >>> model_frame("Salary ~ Hits + League", load_data("Hitters")).matrix.shape
    (263, 3)
    """
    _check_sides(formula, needs_response)
    source, scope = Source(data), Scope()
    bound = _bound(formula, source, scope, parts)
    return _framed(bound, source, scope, subset=subset, weights=weights, offset=offset)


@within_memory
def frame_with_functions(
    text: str, data: Data | None, functions: Mapping[str, Function], **given: PerRow | None
) -> ModelFrame:
    """The frame of a formula that may also call a model's own `functions`, such as gam's s()."""
    _check_sides(text)
    source, scope = Source(data), Scope()
    # Being frozen, they follow the formula through `update`, and hide the caller's namesakes.
    scope.frozen = {f"{name}()": function for name, function in functions.items()}
    bound = _bound(text, source, scope, ())
    bound.frozen.update(scope.frozen)
    return _framed(bound, source, scope, **given)


def _check_sides(text: str, needs_response: bool = True) -> None:
    """This comes first, in case the data was given first."""
    if parsed(text)[0] is None and needs_response:
        raise ArgumentError(f"{text!r} has no response. Write one to the left of the ~.")


@within_memory
def panel_frame(
    text: str,
    source: Source,
    absorbs: bool,
    clusters: Sequence[tuple[str, ...]] = (),
    **given: PerRow | None,
) -> ModelFrame:
    """The frame of a formula on grouped rows: one of fixest's, if it `absorbs` effects.

    Otherwise it may have instruments after a bar. A row is incomplete if it lacks a key: the
    panel's, an effect's or one of the `clusters`.
    """
    _check_sides(text)
    scope = Scope()
    parts = ["instruments"] * (parse(text)[1].kind == "chain" and parse(text)[1].value[0] == "|")
    formula = _absorbing(text, source, scope) if absorbs else _bound(text, source, scope, parts)
    return _framed(_keyed(formula, source, clusters), source, scope, **given)


def _keyed(formula: Formula, source: Source, keys: Iterable[tuple[str, ...]]) -> Formula:
    if source.panel_keys and source.panel is not None:
        source.panel.refuse_duplicates()
    formula.required = list(dict.fromkeys([*keys, *zip(source.panel_keys)]))
    formula.groupings = [*(formula.effects or ()), *(source.grouping(*k) for k in formula.required)]
    return formula


def _absorbing(text: str, source: Source, scope: Scope) -> Formula:
    pieces = Pieces.of(text)
    formula = bind(pieces.regression(), source, scope)
    formula.text = " ~ ".join(side.text for side in parse(text) if side)
    keys = grouping_keys(text, pieces.effects) if pieces.effects else []
    formula.effects = [source.grouping(*each) for each in keys]
    if pieces.endogenous and pieces.instruments:
        formula.parts["instruments"] = part = bind(
            f"~{with_powers(pieces.instruments)}", source, scope
        )
        formula.frozen.update(part.frozen)
        found = expanded(f"~{with_powers(pieces.endogenous)}", source)
        wanted = [{found.variables[v].text for v in term} for term in found.terms]
        named = [{formula.variables[v].name for v in term} for term in formula.terms]
        formula.endogenous = [k for k, term in enumerate(named) if term in wanted]
    if source.panel is None and any(each.lags for each in (formula, *formula.parts.values())):
        raise FormulaError(f"a lag in feols needs a panel. {NAMING_A_PANEL}")
    return formula


def _bound_like(old: Formula, text: str, source: Source, scope: Scope) -> Formula:
    """Another formula of the same form."""
    is_plain = old.effects is None
    new = _bound(text, source, scope, old.parts) if is_plain else _absorbing(text, source, scope)
    return _keyed(new, source, old.required)


@within_memory
def matrix_frame(x: object, y: object, **given: PerRow | None) -> ModelFrame:
    """The frame of `y ~ x` for a ready matrix, whose columns keep their names or get V1, V2, ..."""
    source = Source(None)
    return _framed(matrix_formula(x, y, source), source, Scope(), **given)


def _bound(text: str, source: Source, scope: Scope, parts: Iterable[str]) -> Formula:
    names = list(parts)
    first, *others = split_at_bars(text, names) if names else [text]
    formula = bind(first, source, scope)
    for name, part in zip(names, others):
        formula.parts[name] = bound = bind(part, source, scope)
        if {each.name for each in bound.offsets} - {each.name for each in formula.offsets}:
            raise FormulaError(f"an offset is not one of the {name}. Write it before the bar.")
        formula.text += f" | {bound.text.lstrip('~')}"
        formula.frozen.update(bound.frozen)
    if not source.has_rows:
        raise ArgumentError(f"{text!r} names no column, so it needs data= to count the rows.")
    return formula


def _framed(formula: Formula, source: Source, scope: Scope, **given: PerRow | Option) -> ModelFrame:
    options = Options.read(source, **given)
    with np.errstate(all="ignore"):
        add_offset(options.offset, formula, source, scope)
        subset = subset_of(options.subset, formula, source, scope)
        weights = weights_of(options.weights, formula, source, scope)
    return _with_effects(_with_parts(formula, source, options, subset, weights))


def _with_parts(
    formula: Formula,
    source: Source,
    options: Options,
    subset: np.ndarray | None,
    weights: np.ndarray | None,
) -> ModelFrame:
    """The frame of a formula and of each of its parts, on the rows that are complete in all."""
    frame = ModelFrame(formula, source, options, subset, weights)
    rows, dropped = frame.rows, frame.dropped
    for name, part in formula.parts.items():
        frame.parts[name] = ModelFrame(part, source, Options(), rows, None)
        rows = frame.parts[name].rows
    if len(rows) < frame.n:  # again, since a level may have gone with those rows
        dropped += frame.n - len(rows)
        frame = _with_parts(formula, source, options, rows, weights)
        frame.subset, frame.dropped = subset, dropped
    return frame


def _with_effects(frame: ModelFrame) -> ModelFrame:
    """`frame`, unless a factor is constant. A training fold may lose all but one level."""
    for each in (frame, *frame.parts.values()):
        for coding in each.design.factors().values():
            if len(coding.labels) < 2:
                raise DataError(
                    f"{coding.name} has only one level, {coding.labels[0]!r}, in the rows used, "
                    "so it has no effect to estimate. Remove it from the formula."
                )
    return frame


@within_memory
def with_formula(
    frame: ModelFrame, text: str, new_text: str = "", frozen: Mapping[str, object] | None = None
) -> ModelFrame:
    """Another formula on a frame's rows, less any that it finds incomplete.

    Names mean what they did in the frame or in `frozen`, unless they are in `new_text`.
    """
    frame.refuse_if_narrowed()
    scope = Scope({**(frozen or {}), **frame.formula.frozen}, names_in(new_text))
    formula = _bound_like(frame.formula, text, frame.source, scope)
    _refuse_two_meanings(frame.formula, formula, new_text)
    add_offset(frame.options.offset, formula, frame.source, scope)
    formula.frozen = {**scope.frozen, **formula.frozen}
    rows = None if frame.covers_source else frame.rows
    other = _with_parts(formula, frame.source, frame.options, rows, frame.source_weights)
    other.subset, other.dropped = frame.subset, other.dropped + frame.dropped
    other.drawn_clusters = frame.drawn_clusters
    if frame.simulated:
        other = other.with_response(take(frame.response, np.isin(frame.rows, other.rows)))
    return other.relearn(np.arange(other.n)) if frame.learned_alone else _with_effects(other)


@within_memory
def updated_frame(frame: ModelFrame, change: str | None = None, **given: object) -> ModelFrame:
    """The frame after R's `update`; `given` may have data, subset, weights and offset."""
    frame.refuse_if_narrowed()
    if frame.simulated:
        raise ArgumentError('update() cannot refit a simulated response. Use method="pairs".')
    old, source, options = frame.formula, frame.source, frame.options._asdict()
    frozen = dict(old.frozen)
    if "data" in given:
        source = Source(given.pop("data"), panel_keys=source.panel_keys)  # type: ignore[arg-type]
        source.keys_are_factors = frame.source.keys_are_factors
        _move_vectors(frame, source, [frozen, options])
    new_text = " ".join([change or "", *(v for v in given.values() if isinstance(v, str))])
    scope = Scope(frozen, names_in(new_text))
    if old.is_ready_matrix:
        if change is not None or source is not frame.source:
            raise ArgumentError("this model was fitted to a matrix. Fit it again to the new one.")
        formula = old.without_offsets()
    else:
        text = old.text if change is None else edited(old, change, source, scope)
        formula = _bound_like(old, text, source, scope)
        _refuse_two_meanings(old, formula, change or "")
        formula.frozen = frozen | formula.frozen  # a search may want terms that it left out
    return _framed(formula, source, scope, **options | given)


def _move_vectors(frame: ModelFrame, source: Source, holders: list[dict[str, object]]) -> None:
    """Carry vectors over to the same rows in new data. Others are refused if they are used."""
    vectors = [(h, k, v) for h in holders for k, v in h.items() if isinstance(v, RowVector)]
    if vectors and (positions := frame.source.locate(source, frame.rows)) is not None:
        for holder, key, vector in vectors:
            if vector.source is frame.source:
                holder[key] = vector.moved(source, positions)


def on_other_data(frame: ModelFrame, data: Data) -> ModelFrame | None:
    """A frame's formula on `data`; `None` if that is the data it already has."""
    source = Source(data)
    if not (frame.source.names or any(name in source for name in frame.formula.columns)):
        # The formula's variables stand outside any data, as in Auto$mpg ~ Auto$weight.
        check_length(source.index, len(frame.source.index), "data")
        return None
    return None if source.frame.equals(frame.source.frame) else updated_frame(frame, data=data)


def _refuse_two_meanings(old: Formula, new: Formula, new_text: str) -> None:
    """Refuse a name that has changed, if both the new text and a term kept from before use it."""
    if not (shared := names_in(new_text) & {key.removesuffix("()") for key in old.frozen}):
        return
    written = {node.text for side in parse(new_text) if side for node in side.walk()}
    now = {variable.name: variable for variable in new.everything() if variable.name not in written}
    for variable in old.everything():
        if variable.name in now and (names := shared & names_in(variable.name)):
            # On the old data, where that has the columns, so that only the names can differ.
            columns = {**new.columns, **{k: v for k, v in old.columns.items() if k not in shared}}
            if not same_values(_value(variable, old.columns), _value(now[variable.name], columns)):
                raise FormulaError(
                    f"{min(names)} has changed since {variable.name} was fitted, so it would have "
                    "two meanings in one formula. Put its value in the new text, as in "
                    f'f". ~ . + I(x > {{{min(names)}}})", or write the whole formula again.'
                )


def _value(variable: Variable, columns: Mapping[str, Value]) -> Value:
    context = Context(columns, {})
    with np.errstate(all="ignore"):
        learn([variable.expression], context)
        return variable.expression.evaluate(context)
