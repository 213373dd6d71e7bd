"""A fitted model as a function of its encoded columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from math import isfinite
from typing import Any, Protocol, Self

import numpy as np
lazy from numpy.typing import NDArray

from gamr._utils.text import format_count, format_list
from gamr._utils.typing import BoolArray, FloatArray
from gamr.errors import InputError, RUnavailableError
from gamr.prediction.expressions import Columns
from gamr.prediction.means import FAMILY_INDEX, Mean
from gamr.prediction.terms import Expression, ScalarFunction, Term
lazy from gamr._utils.validation import check_integer
lazy from gamr.prediction.survival import BaselineHazard

type Masks = Mapping[str, BoolArray] | None
"""For each column that has any, the rows with a value that the training data lacked."""


class Fallback(Protocol):
    """The evaluation in R of what has no form."""

    def evaluate_terms(
        self, labels: Sequence[str], data: Columns, row_count: int
    ) -> Mapping[str, FloatArray]:
        """Return the values of the terms ``labels`` in the ``row_count`` rows of ``data``."""

    def compute_mean(self, eta: FloatArray, family_index: FloatArray | None) -> FloatArray:
        """Return what `Mean.evaluate` would for ``eta`` and ``family_index``."""


class Predictor:
    """Evaluates a model's terms, linear predictors and mean with numpy.

    In every method, ``data`` has ``row_count`` rows of encoded columns by alias, ``exclude`` has
    the labels of the terms to omit, and each term that reads a value in ``unseen`` is at its mean.

    Parameters
    ----------
    fields : mapping
        A tree of JSON values and arrays, from `gamr.model.predictor.builder`.
    fallback : Fallback, optional
        Without it, a term that has no form raises InputError.
    """

    def __init__(self, fields: Mapping[str, Any], fallback: Fallback | None = None) -> None:
        self._fields, self._fallback = fields, fallback
        self.terms = tuple(map(Term.from_fields, fields["terms"]))
        self.expressions = {
            text: Expression.from_fields(tree) for text, tree in fields["expressions"].items()
        }
        self.intercepts = np.asarray(fields["intercepts"], dtype=float)
        self.mean = None if fields["mean"] is None else Mean(**fields["mean"])
        self._intercept = float(self.intercepts[0])
        self._is_identity = self.mean is not None and self.mean.is_identity
        self.input_names: list[str] = list(fields["input_names"])

    def to_fields(self) -> Mapping[str, Any]:
        """Return the tree that a model file stores."""
        return self._fields

    def __reduce__(self) -> tuple[type[Self], tuple[Mapping[str, Any], Fallback | None]]:
        return type(self), (self._fields, self._fallback)

    @property
    def needs_r(self) -> bool:
        """Whether only R can evaluate one of the terms, or the mean."""
        return self.mean is None or any(term.form is None for term in self.terms)

    @property
    def baseline(self) -> BaselineHazard:
        """The baseline hazard of a Cox model. InputError is raised if the model lacks it."""
        if (fields := self._fields["baseline"]) is None:
            raise InputError(
                "Survival curves need the times of the training rows, and the model was saved "
                "without them. Save the fitted model with include_data=True (--include-data), and "
                "load that file."
            )
        return BaselineHazard(**fields)

    def predict(
        self, data: Columns, row_count: int, exclude: Collection[str] = (), unseen: Masks = None
    ) -> FloatArray:
        """Return the expected target, with a column for each class or target if it has several."""
        if row_count == 1 and not (exclude or unseen) and self._scalar_terms is not None:
            return self.predict_row({alias: data[alias].item() for alias, _ in self._scalar_terms})
        return self._compute_mean(self._sum_terms(data, row_count, exclude, unseen), data)

    def predict_row(self, row: Mapping[str, Any]) -> FloatArray:
        """Return `predict` of one ``row``, which has a Python float or level code for each alias.

        The result has the same bits. Arithmetic on scalars avoids the fixed cost of numpy's calls.
        """
        if self._scalar_terms is None:
            return self.predict({alias: np.array([value]) for alias, value in row.items()}, 1)
        eta = self._intercept
        for alias, evaluate in self._scalar_terms:
            eta += evaluate(row[alias])
        if self._is_identity and isfinite(eta):
            return np.array([eta])
        return self._compute_mean(np.array([[eta]]), {})

    @np.errstate(all="ignore")
    def compute_contributions(
        self, data: Columns, row_count: int, unseen: Masks = None
    ) -> tuple[list[str], FloatArray]:
        """Return the names of the intercept, the terms and any offset, and a column for each."""
        self._check_single_predictor()
        values = self.evaluate_terms(self.terms, data, row_count, unseen)
        names = ["(Intercept)", *(term.name for term in self.terms)]
        return names, np.column_stack([np.full(row_count, self.intercepts[0]), *values])

    @np.errstate(all="ignore")
    def rank_reasons(
        self,
        data: Columns,
        row_count: int,
        count: int,
        sign: int,
        exclude: Collection[str] = (),
        unseen: Masks = None,
    ) -> dict[str, NDArray[np.object_]]:
        """Return the ``count`` features of each row that deviate most from their training mean.

        Only deviations of the linear predictor in the direction ``sign`` count. The remaining
        reasons of a row are None.
        """
        count = check_integer("The number of reasons", count, 1)
        self._check_single_predictor()
        terms = [term for term in self.terms if term.is_reason and term.label not in exclude]
        features = list(dict.fromkeys(" & ".join(term.sources) for term in terms))
        deviations = np.zeros((max(len(features), count), row_count))
        evaluated = self.evaluate_terms(terms, data, row_count, unseen)
        for term, values in zip(terms, evaluated, strict=True):
            deviations[features.index(" & ".join(term.sources))] += sign * (values - term.mean)
        order = np.argsort(-deviations, axis=0, kind="stable")[:count]
        is_adverse = np.take_along_axis(deviations, order, axis=0) > 0
        reasons = np.array([*features, None], dtype=object)[np.where(is_adverse, order, -1)]
        return {f"reason_{number}": names for number, names in enumerate(reasons, 1)}

    def resolve_excluded_terms(
        self, exclude: str | Sequence[str] | None
    ) -> tuple[list[str], list[str]]:
        """Return the labels of the terms that ``exclude`` names, and the inputs still required."""
        requested = [exclude] if isinstance(exclude, str) else list(map(str, exclude or ()))
        if not requested:
            return [], self.input_names
        names = {t.label: {t.name, *t.sources} for t in self.terms if not t.is_offset}
        choices = sorted(set().union(*names.values()))
        if unknown := [name for name in requested if name not in choices]:
            raise InputError(
                f"exclude names {format_list(unknown)}, which is no term or column of the model. "
                f"Choose from {format_list(choices, 20) or 'none'}."
            )
        labels = [label for label in names if names[label] & set(requested)]
        required = {name for term in self.terms if term.label not in labels for name in term.inputs}
        required.add(self._fields["index_column"])
        return labels, [name for name in self.input_names if name in required]

    def evaluate_terms(
        self, terms: Sequence[Term], data: Columns, row_count: int, unseen: Masks = None
    ) -> list[FloatArray]:
        """Return the values of each of ``terms``."""
        if not row_count:
            return [np.empty(0) for _ in terms]
        variables = data
        if texts := dict.fromkeys(text for term in terms for text in term.expressions):
            variables = {**data, **{text: self.expressions[text].evaluate(data) for text in texts}}
        from_r: Mapping[str, FloatArray] = {}
        if formless := [term for term in terms if term.form is None]:
            with self._use_fallback(f"The term {formless[0].name}") as fallback:
                from_r = fallback.evaluate_terms([term.label for term in formless], data, row_count)
        values = [from_r[t.label] if t.form is None else t.form.evaluate(variables) for t in terms]
        if not unseen:
            return values
        if not self._fields["has_exact_means"]:
            raise InputError(
                'unseen="average" needs the average effects, which this file of a bam fit without '
                "its training rows lacks. Fit the model and save it again."
            )
        for index, term in enumerate(terms):
            for alias in unseen.keys() & term.aliases:
                values[index] = np.where(unseen[alias], term.mean, values[index])
        return values

    @cached_property
    def _scalar_terms(self) -> list[tuple[str, ScalarFunction]] | None:
        """The alias and the function of each term; None unless `predict_row` can sum those."""
        if len(self.intercepts) > 1 or self.expressions or self._fields["index_column"]:
            return None
        functions = [term.create_scalar_function() for term in self.terms]
        if None in functions:
            return None
        return [(t.aliases[0], f) for t, f in zip(self.terms, functions, strict=True) if f]

    @np.errstate(all="ignore")
    def _compute_mean(self, eta: FloatArray, data: Columns) -> FloatArray:
        if self.mean is None:
            with self._use_fallback(f"The mean of family {self._fields['family']!r}") as fallback:
                mean = fallback.compute_mean(eta, data.get(FAMILY_INDEX))
        else:
            mean = self.mean.evaluate(eta, data.get(FAMILY_INDEX))
        if np.isnan(mean).any():
            rows = np.flatnonzero(np.isnan(mean).reshape(len(mean), -1).any(axis=1))
            raise InputError(
                f"The model is undefined for {format_count(rows.size, 'row')}, the first at "
                f"position {rows[0]}: link {self._fields['link']!r} has no inverse there. Correct "
                "or drop those rows."
            )
        return mean

    @np.errstate(all="ignore")
    def _sum_terms(
        self, data: Columns, row_count: int, exclude: Collection[str], unseen: Masks
    ) -> FloatArray:
        """Return the linear predictors, one in each row."""
        terms = [term for term in self.terms if term.label not in exclude]
        eta = np.repeat(self.intercepts[:, None], row_count, axis=1)
        evaluated = self.evaluate_terms(terms, data, row_count, unseen)
        for term, values in zip(terms, evaluated, strict=True):
            for index in term.predictors:
                eta[index] += values
        return eta

    @contextmanager
    def _use_fallback(self, subject: str) -> Iterator[Fallback]:
        if self._fallback is None:
            raise InputError(
                f"{subject} cannot be evaluated without R. Install R, mgcv and gamr's other "
                "dependencies to predict with this model."
            )
        try:
            yield self._fallback
        except RUnavailableError as error:
            raise RUnavailableError(f"{subject} cannot be evaluated without R. {error}") from error

    def _check_single_predictor(self) -> None:
        if len(self.intercepts) > 1:
            raise InputError(
                f"Family {self._fields['family']!r} has several linear predictors. "
                "Use partial_effects(X)."
            )
