"""Evaluation of one subset: fitting it with mgcv, increasing ``k``, and scoring it."""

import logging
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from math import inf, isfinite, nan
from typing import Self

import numpy as np

from gamr import _r
from gamr._utils.chunking import iter_row_chunks
from gamr._utils.typing import FloatArray
from gamr.data.missing import format_indicator_name
from gamr.errors import InputError, RError, RUnavailableError
from gamr.model.concurvity import (
    MEASURES,
    compute_centred_root,
    compute_concurvity,
    compute_residuals,
)
from gamr.model.families import SEPARATED_DEVIANCE
from gamr.model.terms import SizedTerms, Term, TermRole, count_coefficients
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.concurvity_scope import ALL_TERMS, is_in_scope
from gamr.search.evaluation import Dispersion, Evaluation, Failure, FailureKind, TermResult
from gamr.search.k_check import KCheck
from gamr.search.objective import FitStatistics
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset
from gamr.search.tuning import ALIASED_CONCURVITY, K_CHECK_LEVEL
from gamr.search.workspace import RReply, RWorkspace, to_theta

logger = logging.getLogger(__name__)

type BasisSizes = tuple[int, ...]
"""The ``k`` of each term in `SearchSpace.list_terms` of a subset."""

# Checkpoints store failure messages, from which `storage` recovers their kinds.
DEFECT_PREFIX = "its fit is numerically unusable: "
NON_FINITE_SCORE = Failure(FailureKind.NON_FINITE_SCORE, "its score is not finite")
SEPARATION = Failure(FailureKind.SEPARATION, "it separates the classes perfectly")


class SubsetEvaluator:
    """Evaluates subsets of ``space``, independently of any limits.

    With ``compute_gains``, each evaluation also fits the subset without each of its features.
    ``concurvity_scope`` determines the terms against which concurvity is measured.
    """

    def __init__(
        self,
        space: SearchSpace,
        basis_size: BasisSizePolicy,
        compute_gains: bool = False,
        concurvity_scope: str = ALL_TERMS,
    ) -> None:
        self.space = space
        self.basis_size = basis_size
        self.compute_gains = compute_gains
        self.concurvity_scope = concurvity_scope
        self.workspace = RWorkspace(space)
        self.k_check = KCheck(space)
        self._scores: dict[Subset, float] = {}
        self._base_aic: float | None = None

    def __reduce__(self) -> tuple[type[Self], tuple[SearchSpace, BasisSizePolicy, bool, str]]:
        # A worker rebuilds the caches in its own R process.
        return type(self), (self.space, self.basis_size, self.compute_gains, self.concurvity_scope)

    def extend_space(self, space: SearchSpace) -> Self:
        """Return an evaluator of ``space``, which appends candidates, that shares these caches."""
        extended = copy(self)
        vars(extended).update(vars(self), space=space)  # __reduce__ omits the caches.
        return extended

    def get_sized_terms(self, subset: Subset, sizes: BasisSizes | None = None) -> SizedTerms:
        """Return the terms of ``subset`` with ``sizes``, by default the initial ones."""
        terms = self.space.list_terms(subset)
        if sizes is None:
            return self.basis_size.assign_initial_k(terms)
        return tuple(zip(terms, sizes, strict=True))

    @cached_property
    def base_score(self) -> float:
        """The score without features if the rule requires an improvement on it, and else -inf."""
        if not self.space.significance.requires_improvement:
            return -inf
        if not self.space.base_formula:
            return 0.0
        if () not in self._scores:
            self.evaluate_subset((), score_only=True)
        return self._scores.get((), -inf)

    def attach_limits(self, evaluation: Evaluation) -> Evaluation:
        """Return ``evaluation`` with the limits and columns that `Constraints` reads from it."""
        base_score = self.base_score if evaluation.subset else -inf
        return replace(
            evaluation,
            significance=self.space.significance,
            base_score=base_score,
            composed_columns=self.space.get_columns(evaluation.subset),
        )

    def check_base_model(self) -> None:
        """Raise InputError if the terms that are in every model have no usable fit."""
        failure = self.evaluate_subset((), score_only=True).failure
        if failure is None or failure.kind is FailureKind.SEPARATION:
            return
        if self.space.base_formula:
            raise InputError(
                f"The model of base alone fails because {str(failure).rstrip('.')}. "
                "Correct or simplify the terms in base."
            )
        raise InputError(
            f"The model without features fails because {str(failure).rstrip('.')}. "
            "Check family, link, sample_weight and offset against the target."
        )

    def evaluate_subset(
        self, subset: Subset, sizes: BasisSizes | None = None, *, score_only: bool = False
    ) -> Evaluation:
        """Repeat `fit_once` from ``sizes`` until no saturated smooth fails its k-check."""
        while not isinstance(
            outcome := self.fit_once(subset, sizes, score_only=score_only), Evaluation
        ):
            sizes = outcome
        return outcome

    def fit_once(
        self, subset: Subset, sizes: BasisSizes | None = None, *, score_only: bool = False
    ) -> Evaluation | BasisSizes:
        """Fit ``subset`` at ``sizes``, and return its evaluation or the sizes of the next fit.

        With ``score_only``, the evaluation has no term statistics.
        """
        space, sized_terms = self.space, self.get_sized_terms(subset, sizes)
        evaluation = self.attach_limits(Evaluation(subset, space.get_names(subset)))
        coefficient_count = count_coefficients(sized_terms) * space.family.predictor_count
        if coefficient_count > space.n_rows:
            message = f"it has {coefficient_count:,} coefficients for {space.n_rows:,} rows"
            return replace(evaluation, failure=Failure(FailureKind.TOO_MANY_COEFFICIENTS, message))
        logger.debug("Fitting %s with k=%s.", evaluation.features, [k for _, k in sized_terms])
        try:
            fit, warnings = self._fit_model(sized_terms)
        except RUnavailableError:
            raise
        except RError as error:
            failure = Failure(FailureKind.MGCV_ERROR, f"mgcv could not fit it: {error}")
            return replace(evaluation, failure=failure)
        if fit["defect"] is not None:
            failure = Failure(FailureKind.NUMERICAL_DEFECT, DEFECT_PREFIX + fit["defect"][0])
            return replace(evaluation, failure=failure, warnings=tuple(warnings))
        if undersized := self._find_undersized_smooths(sized_terms, fit):
            return tuple(k for _, k in self.basis_size.increase_k(sized_terms, undersized))

        statistics = self._collect_statistics(subset, fit)
        score = self._scores[subset] = space.objective.compute_score(statistics)
        if not isfinite(score):
            return replace(evaluation, failure=NON_FINITE_SCORE)
        is_separated = (
            space.data.classes is not None
            and statistics.deviance / statistics.null_deviance < SEPARATED_DEVIANCE
        )
        theta = fit["theta"]
        return replace(
            evaluation,
            score=score,
            terms=() if score_only else self._compute_term_results(subset, sized_terms, fit),
            failure=SEPARATION if is_separated else None,
            warnings=tuple(warnings),
            dispersion=None if theta is None else Dispersion(to_theta(theta), fit["scale"].item()),
        )

    def _fit_model(self, sized_terms: SizedTerms) -> tuple[RReply, list[str]]:
        """Fit, and put the zero-based "columns" and the "p_value" in the order of the terms.

        "edf" gets one row for each linear predictor, and "columns" indexes such a row.
        """
        with_design = bool(self._list_enlarged_parents(sized_terms))
        fit, warnings = self.workspace.fit_model(sized_terms, with_design=with_design)
        order = [fit["label"].index(term.r_label) for term, _ in sized_terms]
        columns = [fit["columns"][index] - 1 for index in order]
        p_values = [fit["p_value"][index] for index in order]
        edf = fit["edf"].reshape(self.space.family.predictor_count, -1)
        return fit | {"columns": columns, "p_value": p_values, "edf": edf}, warnings

    def _collect_statistics(self, subset: Subset, fit: RReply) -> FitStatistics:
        if self.space.family.has_likelihood_score:
            deviance, null_deviance = fit["loss"].item(), self.space.null_loss
            # The number of intercepts depends on the family, but the null model has them all.
            edf = 1 + sum(fit["edf"][:, columns].sum() for columns in fit["columns"])
        else:
            deviance, null_deviance = fit["deviance"].item(), fit["null_deviance"].item()
            edf = fit["edf"].sum()
        feature_count, interaction_count = self.space.measure_size(subset)
        return FitStatistics(
            deviance,
            null_deviance,
            float(edf),
            lambda: self._compute_aic_change(subset, fit),
            feature_count=feature_count,
            interaction_count=interaction_count,
            prior_penalty=fit["prior_penalty"].item(),
        )

    def _find_undersized_smooths(self, sized_terms: SizedTerms, fit: RReply) -> list[Term]:
        term_edf = (max(edf[columns].sum() for edf in fit["edf"]) for columns in fit["columns"])
        saturated = self.basis_size.find_saturated_smooths(sized_terms, term_edf)
        if not saturated:
            return []
        p_values = self.k_check.compute_p_values(sized_terms, fit["residuals"], saturated)
        return [term for term, p_value in p_values.items() if p_value < K_CHECK_LEVEL]

    def _compute_aic_change(self, subset: Subset, fit: RReply) -> float:
        if self._base_aic is None:
            base_fit = self._fit_model(self.get_sized_terms(()))[0] if subset else fit
            self._base_aic = float(base_fit["marginal_aic"].item())
        return float(fit["marginal_aic"].item()) - self._base_aic

    def _compute_gains(self, subset: Subset) -> dict[str | None, float]:
        """Return the decrease in score from removing each feature of ``subset``, by name."""
        gains: dict[str | None, float] = {}
        for feature, name in zip(subset, self.space.get_names(subset), strict=True):
            remainder = self.space.drop_feature(subset, feature)
            if remainder not in self._scores:
                self._scores[remainder] = self.evaluate_subset(remainder, score_only=True).score
            gains[name] = self._scores[subset] - self._scores[remainder]
        return gains

    def _compute_term_results(
        self, subset: Subset, sized_terms: SizedTerms, fit: RReply
    ) -> tuple[TermResult, ...]:
        if not sized_terms:
            return ()
        features, names = self.space.map_terms_to_features(subset), self.space.get_columns(subset)
        gains = self._compute_gains(subset) if self.compute_gains else {}
        columns = dict(zip((term for term, _ in sized_terms), fit["columns"], strict=True))
        root = self._compute_concurvity_root(sized_terms, fit)
        indicator_codes = self.space.data.missing_encoder.indicators

        in_scope = [term for term in columns if is_in_scope(term.role, self.concurvity_scope)]
        fixed_terms = [term for term in columns if is_in_scope(term.role, ALL_TERMS)]
        ignored_base_terms = [term for term in fixed_terms if term not in in_scope]

        def measure_concurvity(term: Term, other_terms: list[Term]) -> dict[str, float]:
            others = [columns[other] for other in other_terms if other is not term]
            indicators = [
                indices
                for other, indices in columns.items()
                if other.alias in term.indicator_aliases and term not in self.space.projected_terms
            ]
            by_predictor = [
                compute_concurvity(root, columns[term], others, coefficients, indicators)
                for coefficients in fit["coefficients"].reshape(fit["edf"].shape)
            ]
            return {measure: max(item[measure] for item in by_predictor) for measure in MEASURES}

        def create_result(term: Term, k: int, p_value: float) -> TermResult:
            label = term.label
            if term.role is TermRole.MISSING_INDICATOR:
                codes = [code for code in indicator_codes[term.name] if code[0] in names]
                label = replace(term, name=format_indicator_name(codes)).label
                # mgcv drops an arbitrary one of aliased terms, and tests the others without it.
                if measure_concurvity(term, fixed_terms)["worst"] > ALIASED_CONCURVITY:
                    p_value = nan
            concurvity, base_concurvity = dict.fromkeys(MEASURES, nan), None
            if term.role is TermRole.FEATURE:
                concurvity = measure_concurvity(term, in_scope)
                if ignored_base_terms:
                    base_concurvity = tuple(measure_concurvity(term, ignored_base_terms).values())
            return TermResult(
                feature=features.get(term),
                column=term.name,
                label=label,
                role=term.role,
                k=k or None,
                edf=float(np.sum(fit["edf"][:, columns[term]])),
                p_value=p_value,
                gain=gains.get(features.get(term), nan),
                base_concurvity=base_concurvity,
                **concurvity,
            )

        return tuple(
            create_result(term, k, float(p_value))
            for (term, k), p_value in zip(sized_terms, fit["p_value"], strict=True)
        )

    def _list_enlarged_parents(self, sized_terms: SizedTerms) -> SizedTerms:
        """Return the parents of pairs whose ``k`` has grown, with their initial ``k``."""
        sizes, projected = dict(sized_terms), self.space.projected_terms
        parents = dict.fromkeys(parent for term in sizes for parent in projected.get(term, ()))
        initial = self.basis_size.assign_initial_k(parents)
        return tuple((term, k) for term, k in initial if sizes[term] != k)

    def _compute_concurvity_root(self, sized_terms: SizedTerms, fit: RReply) -> FloatArray:
        """Return a matrix with the Gram matrix of `BasisCache.get_concurvity_design`.

        Its first columns correspond to those of the model matrix of ``fit``.
        """
        initial_designs = {
            term: self.workspace.build_term_basis(term, k)["design"]
            for term, k in self._list_enlarged_parents(sized_terms)
        }
        if fit["root"] is not None and not initial_designs:
            root = np.array(fit["root"])
        else:
            root = compute_centred_root(
                np.hstack([design, *(initial[rows] for initial in initial_designs.values())])
                for rows, design in self._iter_design_chunks(sized_terms, fit)
            )
        columns = dict(zip((term for term, _ in sized_terms), fit["columns"], strict=True))
        start = fit["edf"].shape[1]
        for term, initial in initial_designs.items():
            columns[term] = np.arange(start, start := start + initial.shape[1])
        for term, _ in sized_terms:
            if projected := self.space.projected_terms.get(term):
                others = root[:, np.concatenate([columns[other] for other in projected])]
                root[:, columns[term]] = compute_residuals(root[:, columns[term]], others)
        return root

    def _iter_design_chunks(
        self, sized_terms: SizedTerms, fit: RReply
    ) -> Iterator[tuple[slice, FloatArray]]:
        """Yield ranges of rows, each with that part of the model matrix of ``fit``."""
        if fit["design"] is not None:
            yield slice(None), fit["design"]
            return
        data = self.space.select_columns(sized_terms)
        for rows in iter_row_chunks(self.space.n_rows, len(fit["coefficients"])):
            reply, _ = _r.call_capturing_warnings(
                "compute_design_rows",
                model=fit["model"],
                data={alias: values[rows] for alias, values in data.items()},
                n_rows=rows.stop - rows.start,
            )
            yield rows, reply["design"]
