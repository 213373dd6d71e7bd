"""Construction of a `SearchSpace` from a validated dataset."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from gamr._r import Factor
from gamr._utils.typing import IndexArray
from gamr._utils.validation import check_choice, check_column_names
from gamr.data.columns import Column
from gamr.data.dataset import Dataset
from gamr.data.exclusions import (
    BASE_TERM_EXCLUSION,
    SERIES_EXCLUSION,
    Exclusion,
    ExclusionReason,
    find_excluded_columns,
)
from gamr.data.missing import MissingValueEncoder, SpecialValues, parse_special_values
from gamr.data.numeric_text import check_numeric_text
from gamr.data.resolution import has_far_tail
from gamr.data.series import AR1, build_series_index, list_series_columns
from gamr.errors import InputError, warn
from gamr.model.families import resolve_search_family
from gamr.model.far_values import check_far_values
from gamr.model.formula.base_terms import add_base_offsets, compile_base_formula
from gamr.model.formula.family_call import parse_family_call
from gamr.model.group_effect import add_group_column, add_group_term
from gamr.model.monotone import Monotone, parse_monotone
from gamr.model.size import check_model_size
from gamr.model.spec import FITTERS, FitOptions, ModelSpec
from gamr.model.terms import MIN_K, Term, TermRole, create_term, format_terms
from gamr.prediction.encoding import GROUP_COLUMN
from gamr.search.candidate import Candidate, Composition, drop_constant_terms
from gamr.search.config import SearchConfig
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.interactions.validation import check_joint_terms
from gamr.search.rules.adaptive import AdaptiveRule
from gamr.search.rules.base import Rule
from gamr.search.rules.serial import check_serial_space
from gamr.search.space import SearchSpace
from gamr.search.treatment.confounders import select_adjustment
from gamr.search.tuning import MAX_COLUMNS

RULES: dict[str, type[Rule]] = {"adaptive": AdaptiveRule, "paper": Rule}


def build_configured_space(
    dataset: Dataset, config: SearchConfig, splitters: Sequence[object] = ()
) -> SearchSpace:
    """Return the space that a search of ``dataset`` with ``config`` uses.

    ``splitters`` are a study's own parameters that split the rows by ``dataset.groups``.
    """
    model = config.model
    if config.options.exact and model.fitter == "bam":
        raise InputError(
            "An exact search cannot use fitter='bam': bam rounds the data, so proves nothing. "
            "Use fitter='gam'."
        )
    all_splitters = (config.holdout, config.options.subsample, *splitters)
    rule = RULES[config.rule].from_config(config)
    rule, has_group_effect = rule.resolve_groups(dataset, config, all_splitters)
    space = build_search_space(
        add_group_column(dataset) if has_group_effect else dataset,
        model.family,
        model.link,
        config.constraints.keep,
        base=add_group_term(model.base) if has_group_effect else model.base,
        special_values=model.special_values,
        monotone=model.monotone,
        fitter="gam" if config.options.exact else model.fitter,
        accept_far_tails=rule.transforms_far_tails,
        correlation=model.correlation,
        treatment=config.treatment,
    )
    if has_group_effect:
        exclusions = space.excluded_columns.items()
        space = replace(space, excluded_columns={n: e for n, e in exclusions if n != GROUP_COLUMN})
    check_joint_terms(space, config)
    if config.treatment:
        space = replace(space, adjustment=select_adjustment(space, config, dataset))
    return rule.adapt_space(space).compose(Composition(joint=config.joint)).update_dispersion()


def build_search_space(
    dataset: Dataset,
    family: str = "auto",
    link: str | None = None,
    keep: Collection[str] = (),
    *,
    base: str | None = None,
    special_values: SpecialValues = None,
    monotone: Monotone = None,
    fitter: str = "gam",
    sort_rows: bool = True,
    accept_far_tails: bool = False,
    correlation: AR1 | None = None,
    treatment: Collection[str] = (),
) -> SearchSpace:
    """Encode ``dataset``, and create a candidate for each column that is not excluded.

    With ``sort_rows``, the rows are ordered by content, so results do not depend on the input's
    row order. ``accept_far_tails`` is for a caller that will take the logarithm of a candidate
    with a far tail, unless it is monotone. The other parameters are those of `HybridSearch`.
    """
    check_column_names(keep, list(dataset.frame.columns), "keep")
    check_column_names(treatment, list(dataset.frame.columns), "treatment")
    keep = (*treatment, *keep)
    check_choice("fitter", fitter, ("auto", *FITTERS))
    _check_column_count(dataset.frame.shape[1])
    parameters = None
    if isinstance(family, str) and "(" in family:
        family_call = parse_family_call(family, link)
        family, link = family_call.family_class.name, family_call.link
        parameters = family_call.parameters
    resolved_family, y = resolve_search_family(dataset, family, link, parameters)
    special_codes = parse_special_values(special_values, dataset.frame)
    compiled_base = compile_base_formula(base, dataset.frame, special_codes)
    base_formula, base_columns = compiled_base.text, compiled_base.columns
    exclusions = {column.name: BASE_TERM_EXCLUSION for column in base_columns}
    series_index = build_series_index(dataset, correlation)
    series_columns = (name for name in list_series_columns(correlation) if name not in keep)
    exclusions = dict.fromkeys(series_columns, SERIES_EXCLUSION) | exclusions

    input_frame = dataset.frame.drop(columns=list(exclusions)) if exclusions else dataset.frame
    for name in input_frame.select_dtypes(["object", "string"]):
        check_numeric_text(input_frame[name])
    encoder = MissingValueEncoder.fit(input_frame, special_codes)
    frame = encoder.transform(input_frame)
    monotonicities = parse_monotone(
        monotone, frame, resolved_family, base_columns, dataset.has_reversed_classes
    )
    series = {str(name): column for name, column in frame.items()}
    columns = {
        name: Column.from_series(series[name], index)
        for index, name in enumerate(series, len(base_columns))
    }
    values = {column.alias: column.encode(series[name]) for name, column in columns.items()}

    classes = y if resolved_family.is_binary else None
    input_columns = [columns[name] for name in input_frame]
    detected = find_excluded_columns(input_columns, values, classes, keep, dataset.n_input_rows)
    exclusions |= {
        name: exclusion
        for name, exclusion in detected.items()
        # A column that is constant after imputation still has an informative indicator.
        if exclusion.reason is not ExclusionReason.CONSTANT
        or encoder.imputation_values.get(name) is None
    }
    _check_exclusions(exclusions, keep, treatment)

    terms = {
        name: create_term(column, values[column.alias], monotonicities.get(name))
        for name, column in columns.items()
    }
    names = [column.name for column in input_columns if column.name not in exclusions]
    candidates = _create_candidates(names, terms, encoder)
    aliases = {term.alias for candidate in candidates for term in candidate.terms}
    encoded = base_columns | {
        column: values[column.alias] for column in columns.values() if column.alias in aliases
    }
    # The check needs only the form of each term, not its basis size.
    sized_terms = ((term, MIN_K) for candidate in candidates for term in candidate.terms)
    formulas = (f"~ {base_formula or 1}", *(f"~ {format_terms([item])}" for item in sized_terms))
    checked_columns = {
        column: column_values
        for column, column_values in encoded.items()
        if not (accept_far_tails and column.kind == "number")
        or column in base_columns
        or monotonicities.get(column.name)
        or not has_far_tail(np.asarray(column_values))
    }
    check_far_values(formulas, checked_columns, dataset.frame.index)
    base_values = {column.alias: base_columns[column] for column in base_columns}
    if base_formula:
        spec = ModelSpec.from_terms((), resolved_family, FitOptions(), base_formula=base_formula)
        check_model_size(spec, {**base_values, "y": y}, len(y))
    offset = add_base_offsets(
        dataset.offset, compiled_base.offsets, tuple(base_columns), base_values
    )
    data = EncodedDataset(
        family=resolved_family,
        columns=tuple(encoded),
        values={column.alias: column_values for column, column_values in encoded.items()},
        y=y,
        row_labels=dataset.frame.index,
        original_row_indices=dataset.original_row_indices,
        groups=None if dataset.groups is None else pd.factorize(dataset.groups, sort=True)[0],
        weights=resolved_family.normalize_weights(dataset.weights),
        offset=offset,
        missing_encoder=encoder,
        n_incomplete=dataset.n_incomplete,
        base_offsets=compiled_base.offsets,
        series=series_index,
        classes=resolved_family.list_classes(dataset),
    )
    space = SearchSpace(
        data,
        base_formula,
        candidates=candidates,
        requested_fitter="gam" if monotonicities else fitter,
        has_monotone_constraints=bool(monotonicities),
        excluded_columns=exclusions,
    )
    check_serial_space(space)
    _check_fitter(space, fitter)
    return space.take_rows(_compute_content_order(data)) if sort_rows else space


def _check_column_count(column_count: int) -> None:
    if column_count > MAX_COLUMNS:
        raise InputError(
            f"The data has {column_count:,} columns, but the limit for a selection is "
            f"{MAX_COLUMNS:,}. Drop some columns first."
        )


def _check_exclusions(
    exclusions: Mapping[str, Exclusion], keep: Collection[str], treatment: Collection[str]
) -> None:
    """Raise InputError if ``keep`` or ``treatment`` is excluded, and warn of separating columns."""
    for name, exclusion in exclusions.items():
        if name in treatment:
            raise InputError(
                f"Column {name!r} cannot be a treatment: {exclusion}. Correct that, or remove it "
                "from treatment."
            )
        if name in keep:
            raise InputError(f"Column {name!r} cannot be kept: {exclusion}. Remove it from keep.")
        if exclusion.reason is ExclusionReason.SEPARATION:
            warn(
                f"Column {name!r} was set aside: {exclusion}, so no model with it has finite "
                "estimates. Check whether it leaks the target; if not, it alone predicts it."
            )


def _check_fitter(space: SearchSpace, fitter: str) -> None:
    if space.family.is_general and (fitter == "bam" or space.has_monotone_constraints):
        raise InputError(
            f"A search with family {space.family.name!r} cannot use fitter='bam' or monotone, "
            "because only gam fits that family. Use fitter='gam', and omit monotone."
        )
    if fitter == "bam" and not space.fit_options.is_bam:
        raise InputError(
            "fitter='bam' is not supported here: bam cannot search with monotone constraints or "
            "random effects. Use fitter='gam'."
        )
    if space.has_monotone_constraints and space.has_random_effects:
        raise InputError(
            "A search cannot have both monotone constraints and random effects in base: scasm has "
            "no marginal likelihood to score by. Search without monotone, then constrain the "
            "selected model."
        )


def _create_candidates(
    names: Sequence[str], terms: Mapping[str, Term], encoder: MissingValueEncoder
) -> tuple[Candidate, ...]:
    """Return a candidate for each of ``names``: its term in ``terms``, and its indicators."""
    indicator_terms = {
        name: replace(terms[name], role=TermRole.MISSING_INDICATOR) for name in encoder.indicators
    }
    candidates = []
    for name in names:
        indicators = [indicator_terms[indicator] for indicator in encoder.get_indicators(name)]
        term = replace(
            terms[name],
            indicator_aliases=tuple(item.alias for item in indicators),
            indicator_names=tuple(item.name for item in indicators),
        )
        candidates.append(Candidate(name, (term, *indicators), exclusion_group=name))
    return drop_constant_terms(candidates)


def _compute_content_order(data: EncodedDataset) -> IndexArray:
    """Return the row indices of ``data``, sorted by a hash of each row."""
    vectors = [*data.response.values(), *data.values.values(), data.groups]
    columns = [v.codes if isinstance(v, Factor) else v for v in vectors if v is not None]
    hashes = pd.util.hash_pandas_object(pd.DataFrame(dict(enumerate(columns))), index=False)
    return np.argsort(hashes.to_numpy(), kind="stable")
