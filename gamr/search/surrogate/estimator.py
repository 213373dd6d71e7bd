"""Approximation of evaluations, to decide which subsets mgcv should fit."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import inf, log

import numpy as np

from gamr._utils.typing import FloatArray
from gamr.model.concurvity import compute_explained_fraction
from gamr.model.terms import SizedTerms, Term
from gamr.search.algebra import Downdates
from gamr.search.constraints import Constraints
from gamr.search.evaluation import compute_joint_p_value
from gamr.search.objective import FitStatistics
from gamr.search.pruning import SubsetPruner, list_feature_columns
from gamr.search.resources import SearchResources
from gamr.search.subsets import Subset
from gamr.search.surrogate.estimate import INFEASIBLE_ESTIMATE, NeighborScores, SurrogateEstimate
from gamr.search.surrogate.least_squares import PenalizedFit
from gamr.search.surrogate.problem import Problem
from gamr.search.tuning import (
    CONCURVITY_TOLERANCE,
    EDF_TOLERANCE,
    K_CHECK_LEVEL,
    K_CHECK_TOLERANCE_FACTOR,
    LOG_P_VALUE_TOLERANCE,
    MAX_SIMULATED_MODELS,
    RELATIVE_GAIN_TOLERANCE,
    RIDGE,
)


class Surrogate:
    """Approximates evaluations at three levels of fidelity, using the linearized ``problem``.

    In order of cost they are `estimate_neighbor_scores`, `estimate_subset` and
    `simulate_evaluation`. The cost of the first two is independent of the row count. Unless the
    family is least squares, they are most accurate near ``problem.subset``.
    """

    def __init__(
        self,
        resources: SearchResources,
        constraints: Constraints,
        pruner: SubsetPruner,
        problem: Problem,
    ) -> None:
        self._space, self._objective = resources.space, resources.space.objective
        self._basis_size, self._bases = resources.basis_size, problem.bases
        self._unstacked_bases = resources.bases
        self._predictor_count = self._space.family.predictor_count
        self._k_check, self._get_initial_terms = resources.k_check, resources.get_initial_terms
        self._constraints, self._pruner = constraints, pruner
        self._problem, self._state = problem, problem.state
        self.reference_subset = problem.subset
        self._estimates: dict[Subset, SurrogateEstimate] = {}
        self._simulations: dict[Subset, SurrogateEstimate] = {}
        self._fit_summaries: dict[Subset, tuple[FloatArray, float, FloatArray]] = {}
        self._neighbor_scores: dict[Subset, NeighborScores] = {}
        self._k_growth_gains = np.zeros(len(self._space.candidates))

    def estimate_neighbor_scores(self, subset: Subset) -> NeighborScores:
        """Score all moves from the admissible ``subset``, at its smoothing parameters."""
        if subset not in self._neighbor_scores:
            self._neighbor_scores[subset] = self._compute_neighbor_scores(subset)
        scores = self._neighbor_scores[subset]
        return replace(scores, addition_scores=scores.addition_scores + self._k_growth_gains)

    def estimate_subset(self, subset: Subset) -> SurrogateEstimate:
        """Estimate ``subset`` at the initial ``k``, and with saturated smooths at the largest."""
        if subset not in self._estimates:
            is_admissible = self._pruner.is_subset_admissible(subset)
            estimate = self._compute_estimate(subset) if is_admissible else INFEASIBLE_ESTIMATE
            self._estimates[subset] = estimate
        return self._estimates[subset]

    def simulate_evaluation(self, subset: Subset) -> SurrogateEstimate:
        """Run IRLS and the growth of ``k`` on the rows, and return the best possible outcome."""
        pending, outcomes = [self._get_initial_terms(subset)], [INFEASIBLE_ESTIMATE]
        visited: set[SizedTerms] = set()
        while pending:
            sized_terms = pending.pop()
            if sized_terms in visited or not self._pruner.is_model_admissible(sized_terms):
                continue
            visited.add(sized_terms)
            if len(visited) > MAX_SIMULATED_MODELS:
                return self.estimate_subset(subset)
            fit = self._fit_terms(sized_terms)
            try:
                state, fit = self._problem.refine_fit(fit)
            except np.linalg.LinAlgError:
                return self.estimate_subset(subset)
            for undersized in self._iter_k_check_outcomes(sized_terms, fit, state.residuals):
                if undersized:
                    pending.append(self._basis_size.increase_k(sized_terms, undersized))
                else:
                    outcomes.append(self._assess_fit(subset, sized_terms, fit, state.deviance))
        best = max(outcomes, key=lambda outcome: (outcome.is_within_tolerance, outcome.score))
        self._simulations[subset] = best
        return best

    def find_insignificant_subsets(self) -> dict[Subset, float]:
        """Return the score of each estimated subset that only a p-value appears to exclude."""
        return {
            subset: estimate.score
            for subset, estimate in (self._estimates | self._simulations).items()
            if estimate.satisfies_other_constraints and not estimate.is_within_tolerance
        }

    def _compute_estimate(self, subset: Subset) -> SurrogateEstimate:
        sized_terms = self._get_initial_terms(subset)
        fit = self._fit_terms(sized_terms)
        self._fit_summaries[subset] = fit.penalty, fit.scale, fit.edf
        initial = self._assess_fit(subset, sized_terms, fit)
        saturated = self._basis_size.find_saturated_smooths(
            sized_terms, self._list_basis_edf(fit), EDF_TOLERANCE
        )
        if not saturated:
            return initial
        sized_terms = self._basis_size.maximize_k(sized_terms, saturated)
        enlarged = self._assess_fit(subset, sized_terms, self._fit_terms(sized_terms))
        if len(saturated) == 1:
            gains = self._k_growth_gains
            for feature in subset:
                if saturated[0] in self._space.candidates[feature].terms:
                    gains[feature] = max(gains[feature], enlarged.score - initial.score)
        least_violating = min(initial, enlarged, key=lambda item: item.normalized_violation)
        return replace(least_violating, score=max(initial.score, enlarged.score))

    def _iter_k_check_outcomes(
        self, sized_terms: SizedTerms, fit: PenalizedFit, residuals: FloatArray
    ) -> Iterator[list[Term]]:
        """Yield each set of smooths whose ``k`` the evaluator might increase after ``fit``."""
        find_saturated = self._basis_size.find_saturated_smooths
        max_p_value = K_CHECK_LEVEL * K_CHECK_TOLERANCE_FACTOR
        basis_edf = self._list_basis_edf(fit)
        saturated = find_saturated(sized_terms, basis_edf, EDF_TOLERANCE)
        p_values = self._k_check.compute_p_values(sized_terms, residuals, saturated, max_p_value)
        possible = [term for term in saturated if p_values[term] < max_p_value]
        certain = [
            term
            for term in find_saturated(sized_terms, basis_edf, -EDF_TOLERANCE)
            if p_values[term] < K_CHECK_LEVEL / K_CHECK_TOLERANCE_FACTOR
        ]
        yield certain
        yield from ([*certain, term] for term in possible if term not in certain)
        if len(possible) > len(certain) + 1:
            yield possible

    def _fit_terms(self, sized_terms: SizedTerms) -> PenalizedFit:
        return self._problem.fit_design(self._bases.get_design(sized_terms))

    def _list_basis_edf(self, fit: PenalizedFit) -> list[float]:
        """Return the largest edf that each term of ``fit`` has in one linear predictor."""
        if self._predictor_count == 1:
            return fit.term_edf
        return [
            float(fit.edf[columns].reshape(self._predictor_count, -1).sum(axis=1).max())
            for columns in fit.design.column_slices
        ]

    def _assess_fit(
        self,
        subset: Subset,
        sized_terms: SizedTerms,
        fit: PenalizedFit,
        deviance: float | None = None,
    ) -> SurrogateEstimate:
        """Score ``fit`` and test the constraints. By default, ``deviance`` is approximated."""
        constraints = self._constraints
        if deviance is None:
            deviance = self._state.approximate_deviance(fit.residual_ss)
        score = self._compute_score(fit, deviance, subset)
        features = self._space.map_terms_to_features(subset)
        term_indices: dict[str, list[int]] = {}
        for index, (term, _) in enumerate(sized_terms):
            if (name := features.get(term)) is not None:
                term_indices.setdefault(name, []).append(index)
        significance = self._space.significance
        exempt = significance.list_exempt(term_indices)
        tested = {name: item for name, item in term_indices.items() if name not in exempt}
        if not tested:
            return SurrogateEstimate(score, 0)

        violation = -inf
        if constraints.measure != "worst":  # The pruner enforces "worst" exactly.
            excess = self._compute_max_concurvity(sized_terms, fit) - constraints.max_concurvity
            violation = excess / CONCURVITY_TOLERANCE
        if (min_gain := constraints.min_gain) is not None:
            savings = self._compute_size_savings(score, subset)[1:]
            size_costs = dict(zip(self._space.get_names(subset), savings, strict=True))
            gain = min(
                self._estimate_gain(fit, item, score) - size_costs[name]
                for name, item in tested.items()
            )
            cost_per_edf = self._objective.compute_cost_per_edf(score)
            tolerance = RELATIVE_GAIN_TOLERANCE * min_gain + cost_per_edf
            violation = max(violation, (min_gain - gain) / tolerance)
        limits = significance.list_limits(constraints.alpha, list(term_indices))
        p_value_ratio = max(
            max(compute_joint_p_value(fit.p_values[indices].tolist()), 1e-300) / limit
            for (name, indices), limit in zip(term_indices.items(), limits, strict=True)
            if name in tested
        )
        p_value_violation = log(p_value_ratio) / LOG_P_VALUE_TOLERANCE
        return SurrogateEstimate(score, max(violation, p_value_violation), violation <= 0)

    def _compute_score(self, fit: PenalizedFit, deviance: float, subset: Subset) -> float:
        feature_count, interaction_count = self._space.measure_size(subset)
        prior = self._state.prior * self._state.weight_mean
        statistics = FitStatistics(
            deviance + self._state.minimum_loss,
            self._problem.null_deviance,
            1 + sum(fit.term_edf),
            lambda: self._compute_marginal_aic(fit, deviance) - self._base_aic,
            feature_count=feature_count,
            interaction_count=interaction_count,
            prior_penalty=prior and prior * float(fit.coefficients @ fit.coefficients),
        )
        return self._objective.compute_score(statistics)

    def _compute_size_savings(
        self, score: float, subset: Subset, *, with_additions: bool = False
    ) -> FloatArray:
        """Return how much less than ``subset`` each remainder costs beyond its edf.

        With ``with_additions``, a second axis adds each candidate to the remainder.
        """
        candidate_sizes = self._space.candidate_sizes
        member_sizes = candidate_sizes[list(subset)]
        size = member_sizes.sum(axis=0)
        sizes = np.vstack([size, size - member_sizes])
        if with_additions:
            sizes = sizes[:, None] + candidate_sizes
        compute_costs = self._objective.compute_size_costs
        return compute_costs(score, size) - compute_costs(score, sizes)

    def _compute_marginal_aic(self, fit: PenalizedFit, deviance: float) -> float:
        """Return the Laplace approximation of the marginal AIC, up to a constant."""
        weight_mean = self._state.weight_mean
        penalized_deviance = deviance + weight_mean * (fit.penalized_ss - fit.residual_ss)
        if fit.equations.scale is None:
            lack_of_fit = self._space.n_rows * log(max(penalized_deviance, 1e-300))
        else:
            lack_of_fit = penalized_deviance / (fit.scale * weight_mean)
        return lack_of_fit + fit.compute_complexity()

    @cached_property
    def _base_aic(self) -> float:
        fit = self._fit_terms(self._get_initial_terms(()))
        return self._compute_marginal_aic(fit, self._state.approximate_deviance(fit.residual_ss))

    def _compute_score_per_ss(self, score: float, scale: float, coefficient_count: int) -> float:
        return self._objective.compute_score_per_sum_of_squares(
            score,
            scale=scale,
            deviance_fraction=self._state.weight_mean / self._problem.null_deviance,
            coefficient_count=coefficient_count,
        )

    def _estimate_gain(self, fit: PenalizedFit, term_indices: list[int], score: float) -> float:
        """Return the decrease in ``score`` from removing the terms at ``term_indices``."""
        loss = fit.compute_removal_loss(fit.design.list_columns(term_indices))
        edf = sum(fit.term_edf[index] for index in term_indices)
        score_per_ss = self._compute_score_per_ss(score, fit.scale, len(fit.edf))
        return score_per_ss * loss - self._objective.compute_cost_per_edf(score) * edf

    def _compute_max_concurvity(self, sized_terms: SizedTerms, fit: PenalizedFit) -> float:
        inflations, design = self._pruner.compute_variance_inflations(sized_terms), fit.design
        measured_blocks = self._unstacked_bases.get_concurvity_design(sized_terms).blocks
        concurvities = []
        for sized, block, columns in zip(
            sized_terms, measured_blocks, design.column_slices, strict=True
        ):
            if (inflation := inflations.get(sized[0])) is None:
                continue
            effects = fit.coefficients[columns].reshape(self._predictor_count, -1)
            if self._space.projected_terms.get(sized[0]):
                indices = self._unstacked_bases.get_design((sized,)).gram_indices
                effects = effects @ self._unstacked_bases.gram.get_block(
                    indices, block.gram_indices
                )
            overlap = np.eye(len(inflation)) - np.linalg.inv(inflation)
            concurvities += [
                compute_explained_fraction(self._constraints.measure, overlap, block.loadings, item)
                for item in effects
            ]
        return max(concurvities, default=0)

    def _compute_neighbor_scores(self, subset: Subset) -> NeighborScores:
        score = self.estimate_subset(subset).score
        penalty, scale, edf = self._fit_summaries[subset]
        gram, cross_products = self._problem.gram, self._problem.cross_products
        sized_terms = self._get_initial_terms(subset)
        design = self._bases.get_design(sized_terms)
        columns = design.gram_indices
        groups = list_feature_columns(self._space, subset, sized_terms, design)
        models = Downdates(gram.get_diagonal_block(columns), penalty + self._state.prior, groups)
        coefficients = models.solve_coefficients(cross_products[columns])
        score_per_ss = self._compute_score_per_ss(score, scale, len(columns))
        cost_per_edf = self._objective.compute_cost_per_edf(score)
        changes = score_per_ss * (coefficients - coefficients[0]) @ cross_products[columns]
        remainder_scores = score + changes
        remainder_scores[1:] += [
            self._objective.compute_removal_credit(score, edf[group].sum()) for group in groups
        ]

        neighborhood = self._space.list_neighbors(subset)
        mask = self._pruner.compute_move_mask(neighborhood)
        addition_scores = np.where(mask, remainder_scores[:, None], -inf)
        addition_scores += self._compute_size_savings(score, subset, with_additions=True)
        remainder_scores += self._compute_size_savings(score, subset)
        for features, indices in self._bases.iter_batches(mask.any(axis=0), for_concurvity=False):
            cross_gram = gram.get_block(indices, columns)
            rows, items = np.nonzero(mask[:, features])
            fitted_products = (cross_gram @ coefficients.T)[items, :, rows]
            gradients = cross_products[indices[items]] - fitted_products
            explained = models.compute_explained_grams(cross_gram)
            hessians = (gram.get_diagonal_block(indices) - explained)[rows, items]
            hessians += (RIDGE + self._state.prior) * np.eye(indices.shape[1])
            steps = np.linalg.solve(hessians, gradients[..., None])[..., 0]
            # Smoothing removes the roughest functions, as long as they gain less than an edf costs.
            function_gains = score_per_ss * steps**2 * hessians.diagonal(axis1=1, axis2=2)
            savings = np.cumsum(cost_per_edf - function_gains[:, :-1], axis=1).max(
                axis=1, initial=0
            )
            fit_gains = score_per_ss * np.vecdot(gradients, steps)
            gains = fit_gains - cost_per_edf * indices.shape[1] + savings
            if (is_shrunken := self._bases.is_fully_penalized(indices[items, 0])).any():
                # REML shrinks a gain of X, of which noise would give L, to (X - L)**2 / X.
                noise_gain = score_per_ss * scale * indices.shape[1]
                excess = np.maximum(fit_gains - noise_gain, 0)
                gains = np.where(is_shrunken, excess**2 / (excess + noise_gain), gains)
            np.add.at(addition_scores, (rows, features[items]), gains)
        return NeighborScores(neighborhood, remainder_scores, addition_scores)
