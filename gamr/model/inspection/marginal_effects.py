"""The effects of changes to single features, averaged over rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import BoolArray, FloatArray
from gamr._utils.validation import check_choice
from gamr.data.columns import to_floats
from gamr.errors import InputError
from gamr.model.encoding import check_expressions_finite
from gamr.model.fitted import FittedModel
from gamr.model.inspection.delta_method import DeltaMethod, PartialDesign, Prediction, list_outputs
from gamr.model.inspection.design import FittedTerm
from gamr.model.inspection.feature_changes import (
    FeatureChange,
    find_observed_rows,
    iter_marginal_changes,
    resolve_features,
)
from gamr.model.inspection.posterior import (
    ESTIMATE_COLUMNS,
    check_level,
    compute_intervals,
    propagate_covariance,
)
from gamr.model.inspection.training import EncodedRows, take_rows
from gamr.prediction.means import FAMILY_INDEX


class Chunk(NamedTuple):
    """``rows`` of the data. ``design`` has all terms, and is None on the link scale."""

    rows: slice
    data: EncodedRows
    design: PartialDesign | None


class ChangedRows(NamedTuple):
    """A chunk with one feature changed, and the ``design`` of the changed terms.

    For an additive feature, that design is the same in every row, and has only one.
    """

    links: FloatArray
    prediction: Prediction
    design: PartialDesign


@dataclass(eq=False)
class EffectAccumulator:
    """Sums the effects of ``change`` and their gradients, over the rows in which it is defined."""

    method: DeltaMethod
    change: FeatureChange
    is_observed: BoolArray
    output_count: int

    def __post_init__(self) -> None:
        # A soap film has an offset of its own, which every design must therefore include.
        self.own_terms = self.change.feature.select_terms(self.method.terms)
        self.terms = [t for t in self.method.terms if t in self.own_terms or t.is_soap_film]
        shape = len(self.change.alternatives), self.output_count
        self.row_counts = np.zeros(len(self.change.alternatives))
        self.effects = np.zeros(shape)
        self.gradients = np.zeros((*shape, len(self.method.posterior.mean)))

    @cached_property
    def is_additive(self) -> bool:
        """Whether the effect on the link scale is the same in every row."""
        feature = self.change.feature
        return (
            self.change.distances is None
            and all(column.name == feature.name for term in self.terms for column in term.columns)
            and not any(c.alias in self.method.model.offset_aliases for c in feature.columns)
        )

    def add_chunk(self, chunk: Chunk) -> None:
        """Add the rows of ``chunk`` to the sums."""
        change, method = self.change, self.method
        if (low := self._predict_changed_rows(chunk, change.reference)) is None:
            return
        if self.is_additive:
            designs = self._compute_design(change.stack_values(chunk.data))
            if designs is None:
                return
            low = low._replace(design=_take_design_rows(designs, [0]))
            alternatives = self._iter_shifted_rows(chunk, low, designs)
        else:
            alternatives = (self._predict_changed_rows(chunk, v) for _, v in change.alternatives)
        for index, high in enumerate(alternatives):
            if high is None:
                continue
            differences = high.prediction.values - low.prediction.values
            is_used = self.is_observed[chunk.rows] & np.isfinite(differences).all(axis=1)
            used = slice(None) if is_used.all() else np.flatnonzero(is_used)
            scale = (
                np.ones(len(is_used))
                if change.distances is None
                else 1 / change.distances[chunk.rows]
            )
            upper, lower = (
                part.prediction.jacobian[used] * scale[used, None, None] for part in (high, low)
            )
            gradients = self._sum_changed_gradients(upper, high.design, used)
            gradients -= self._sum_changed_gradients(lower, low.design, used)
            if chunk.design is not None:
                # The unchanged terms matter because the slope of the inverse link has changed.
                others = method.sum_gradients(upper - lower, _take_design_rows(chunk.design, used))
                others[:, high.design.indices] = 0
                gradients += others
            self.row_counts[index] += is_used.sum()
            self.effects[index] += scale[used] @ differences[used]
            self.gradients[index] += gradients

    def iter_records(self, outputs: pd.Index | None, is_link: bool) -> Iterator[tuple[Any, ...]]:
        """Yield the feature, contrast, output, mean effect and standard error of each estimate."""
        counts = np.where(self.row_counts > 0, self.row_counts, np.nan)[:, None]
        effects = self.effects / counts
        se = propagate_covariance(self.gradients, self.method.posterior.covariance) / counts
        predictors = {index for term in self.own_terms for index in term.predictor_indices}
        for row, (description, _) in enumerate(self.change.alternatives):
            for column, output in enumerate([None] if outputs is None else outputs):
                if not (is_link and predictors) or column in predictors or effects[row, column]:
                    name = self.change.feature.name
                    yield name, description, output, effects[row, column], se[row, column]

    def _sum_changed_gradients(
        self, jacobian: FloatArray, design: PartialDesign, rows: Any
    ) -> FloatArray:
        if self.is_additive:
            return self.method.sum_gradients(jacobian.sum(axis=0, keepdims=True), design)
        return self.method.sum_gradients(jacobian, _take_design_rows(design, rows))

    def _iter_shifted_rows(
        self, chunk: Chunk, reference: ChangedRows, designs: PartialDesign
    ) -> Iterator[ChangedRows | None]:
        """Yield each alternative of an additive feature; ``designs`` is that of `stack_values`."""
        value_links = self.method.compute_links(designs)
        for index in range(1, len(value_links)):
            links = reference.links + (value_links[index] - value_links[0])
            prediction = self.method.transform_links(links, chunk.data, chunk.design is None)
            yield ChangedRows(links, prediction, _take_design_rows(designs, [index]))

    def _compute_design(self, data: EncodedRows) -> PartialDesign | None:
        """Return None if a row of ``data`` is outside the domain of an expression."""
        model = self.method.model
        try:
            check_expressions_finite(model.formulas, data, model.columns)
        except InputError:
            self.row_counts[:] = np.nan
            return None
        row_count = len(data[self.change.feature.columns[0].alias])
        return self.method.compute_design(data, row_count, self.terms)

    def _predict_changed_rows(self, chunk: Chunk, values: EncodedRows) -> ChangedRows | None:
        method, data = self.method, self.change.replace_values(chunk.data, chunk.rows, values)
        if (design := self._compute_design(data)) is None:
            return None
        links = method.compute_links(design)
        if chunk.design is not None:
            links += _compute_unchanged_links(method, chunk.design, self.terms)
        return ChangedRows(links, method.transform_links(links, data, chunk.design is None), design)


def compute_marginal_effects(
    model: FittedModel,
    frame: pd.DataFrame | None,
    offset: Any,
    *,
    features: str | Sequence[str] | None,
    scale: str,
    level: float,
    classes: pd.Index | None,
) -> pd.DataFrame:
    """Average the slope or level differences of ``features`` over ``frame``, or the training rows.

    ``classes`` is as for `list_outputs`.
    """
    check_choice("scale", scale, ("response", "link"))
    check_level(level)
    method = DeltaMethod.from_model(model)
    if frame is not None:
        if not len(frame):
            raise InputError("X has no rows to average over. Pass some, or omit X.")
        if offset is None and model.has_offset and scale == "link":
            offset = np.zeros(len(frame))
        data = model.encode_rows(frame, offset)
        model.check_inside_boundary(data, len(frame), model.excluded_labels)
    elif offset is not None:
        raise InputError("offset applies to the rows of X, but X is None. Pass X, or omit offset.")
    else:
        data = fetch_training_data(model)
    selected = resolve_features(model, method.terms, features)
    changes = list(iter_marginal_changes(model, method.terms, selected, data))
    return tabulate_average_effects(method, data, changes, scale == "link", level, classes)


def tabulate_average_effects(
    method: DeltaMethod,
    data: EncodedRows,
    changes: Sequence[FeatureChange],
    is_link: bool,
    level: float,
    classes: pd.Index | None,
) -> pd.DataFrame:
    """Average the effect of each of ``changes`` over the rows of ``data`` that have its feature."""
    model, outputs = method.model, list_outputs(method.model, is_link, classes)
    accumulators = [
        EffectAccumulator(
            method,
            change,
            find_observed_rows(model, change.feature, data),
            1 if outputs is None else len(outputs),
        )
        for change in changes
    ]
    row_dependent = []
    for accumulator in accumulators:
        if is_link and accumulator.is_additive:
            rows = slice(first := int(accumulator.is_observed.argmax()), first + 1)
            accumulator.add_chunk(Chunk(rows, take_rows(data, rows), None))
        else:
            row_dependent.append(accumulator)
    row_count = len(row_dependent[0].is_observed) if row_dependent else 0
    for rows in iter_row_chunks(row_count, len(model.coefficients)):
        values = take_rows(data, rows)
        design = None if is_link else method.compute_design(values, rows.stop - rows.start)
        for accumulator in row_dependent:
            accumulator.add_chunk(Chunk(rows, values, design))
    output_name = "output" if outputs is None else outputs.name
    table = pd.DataFrame(
        [record for item in accumulators for record in item.iter_records(outputs, is_link)],
        columns=["feature", "contrast", output_name, *ESTIMATE_COLUMNS[:2]],
    )
    estimate, se = table[ESTIMATE_COLUMNS[:2]].to_numpy(float).T
    table = table.assign(**compute_intervals(estimate, se, level))
    return table.drop(columns=output_name) if outputs is None else table


def fetch_training_data(model: FittedModel) -> EncodedRows:
    """Return the training rows as `FittedModel.encode_rows` would encode them."""
    training = model.fetch_training_columns()
    names = [*(column.alias for column in model.columns), *[".offset"] * model.has_offset]
    data = {name: training[name] for name in names}
    if model.family.index_column:
        data[FAMILY_INDEX] = to_floats(training["y"])[:, 1]
    return data


def _compute_unchanged_links(
    method: DeltaMethod, design: PartialDesign, changed_terms: Sequence[FittedTerm]
) -> FloatArray:
    coefficients = method.membership * method.posterior.mean
    for term in changed_terms:
        coefficients[:, term.coefficient_indices] = 0
    return np.asarray(design.matrix @ coefficients[:, design.indices].T)


def _take_design_rows(design: PartialDesign, rows: Any) -> PartialDesign:
    return PartialDesign(design.indices, design.matrix[rows], design.offsets[rows])
