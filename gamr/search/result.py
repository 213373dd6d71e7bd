"""The result of a search, and its tables. They can be read without R."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import nan

import pandas as pd

from gamr.data.exclusions import BASE_TERM_EXCLUSION, ExclusionReason, describe_exclusions
from gamr.model.families import Family
from gamr.model.spec import ModelSpec
from gamr.model.terms import TermRole
from gamr.search.adjustment import FeatureRole
from gamr.search.candidate import Candidate
from gamr.search.config import SearchConfig
from gamr.search.constraints import Constraints
from gamr.search.evaluation import Evaluation, TermResult, get_fitted_terms
from gamr.search.findings import (
    BaseOverlap,
    EffectCheck,
    HoldoutResult,
    LimitCost,
    SpuriousConcurvity,
)
from gamr.search.interaction_forms import find_form_decision
from gamr.search.space import SearchSpace
from gamr.search.subsets import Subset

TERM_COLUMNS = ["feature", "term", "k", "edf", "p_value", "concurvity", "gain"]
SUBSET_COLUMNS = [
    *("features", "n_features", "score", "k", "edf"),
    *("max_concurvity", "max_p_value", "feasible", "reason", "warnings"),
]


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The evaluations of a search, and the best feasible subset among them.

    Attributes
    ----------
    space : SearchSpace
        The candidates and their training rows.
    config : SearchConfig
        The parameters of the search.
    evaluations : tuple of Evaluation
        In the order of evaluation.
    open_bound : float or None
        If an exact search reached its time limit or could not evaluate a subset, a bound on the
        score of the unresolved subsets.
    holdout : HoldoutResult or None
        The result of the second search that ``config.holdout`` requests.
    artefacts : tuple of SpuriousConcurvity
        The features that only chance or extreme rows exclude.
    near_separation : str or None
        A message on features that are infeasible because they predict some rows perfectly.
    autocorrelation : float or None
        That of the residuals at lag 1 in the input's row order, if it invalidates the p-values.
    limit_cost : LimitCost or None
        None until `add_limit_cost` computes it, and if there is no limit.
    base_overlap : BaseOverlap or None
        None unless the base terms exclude every candidate, or one that would improve the score.
    effect_check : EffectCheck or None
        None until `add_effect_check` computes it, and without a kept or base term to check.
    treatment_effect : DataFrame or None
        The table of ``treatment_effect_``; None without a treatment.
    """

    space: SearchSpace
    config: SearchConfig
    evaluations: tuple[Evaluation, ...]
    open_bound: float | None = None
    holdout: HoldoutResult | None = None
    artefacts: tuple[SpuriousConcurvity, ...] = ()
    near_separation: str | None = None
    autocorrelation: float | None = None
    limit_cost: LimitCost | None = None
    base_overlap: BaseOverlap | None = None
    effect_check: EffectCheck | None = None
    treatment_effect: pd.DataFrame | None = None

    @property
    def constraints(self) -> Constraints:
        """The definition of a feasible subset."""
        return self.config.constraints

    @property
    def rule(self) -> str:
        """The name of the rule: "adaptive" or "paper"."""
        return self.space.rule_name

    @cached_property
    def feasible(self) -> list[Evaluation]:
        """The feasible evaluations, the best first."""
        return self.constraints.sort_feasible(self.evaluations)

    @property
    def allowed(self) -> list[Evaluation]:
        """The evaluations whose subsets satisfy ``keep``, ``exclude`` and ``max_features``."""
        return list(filter(self.constraints.allows_evaluation, self.evaluations))

    @property
    def inconclusive(self) -> list[Evaluation]:
        """The allowed subsets whose feasibility is unknown, because a fit failed."""
        return list(filter(self.constraints.is_inconclusive, self.allowed))

    @property
    def best(self) -> Evaluation:
        """The best feasible evaluation, or else that of the intercept and any base terms."""
        if self.feasible:
            return self.feasible[0]
        empty = (item for item in self.evaluations if not (item.subset or item.failure))
        return next(empty, Evaluation((), (), 0.0))

    @property
    def spec(self) -> ModelSpec:
        """The model of `best` as mgcv fitted it, under the aliases of ``space``."""
        return self.space.create_spec(get_fitted_terms(self.space, self.best))

    @property
    def selected(self) -> list[str]:
        """The columns that the selected features read, in column order."""
        return list(self.best.columns)

    @property
    def interactions(self) -> list[tuple[str, ...]]:
        """The columns of each selected pair, and of each selected joint term from the screening."""
        return [item.columns for item in self._selected_candidates if item.is_interaction]

    @property
    def pairs(self) -> list[tuple[str, ...]]:
        """The columns of each selected pair that has its main effects as separate terms."""
        return [item.columns for item in self._selected_candidates if item.is_pair]

    @property
    def joint(self) -> list[tuple[str, ...]]:
        """The columns of each selected joint term, whether the user or the screening offered it."""
        return [item.columns for item in self._selected_candidates if item.is_joint]

    @property
    def candidate_interactions(self) -> list[tuple[str, ...]]:
        """The columns of each interaction that the screening offered. A proof covers only these."""
        candidates = self.space.candidates
        return list(dict.fromkeys(item.columns for item in candidates if item.is_interaction))

    @property
    def screened_pair_count(self) -> int:
        """The number of pairs from which the screening chose `candidate_interactions`."""
        return self.space.composition.screened_count

    @property
    def omitted_indices(self) -> Subset:
        """The candidates that read no selected column, without the interactions."""
        space, selected = self.space, set(self.selected)
        indices = space.additive_indices
        return tuple(i for i in indices if selected.isdisjoint(space.candidates[i].columns))

    @property
    def _selected_candidates(self) -> list[Candidate]:
        return [self.space.candidates[index] for index in self.best.subset]

    @property
    def roles(self) -> dict[str, FeatureRole]:
        """The role of each selected feature, in column order; empty without a treatment."""
        if (adjustment := self.space.adjustment) is None:
            return {}
        concurvities = {
            term.feature: term.get_concurvity(self.constraints.measure)
            for term in self.best.terms
            if term.role is TermRole.FEATURE
        }
        return {
            name: adjustment.get_role(name, concurvities.get(name, 0)) for name in self.selected
        }

    @property
    def adjustment_only(self) -> list[str]:
        """The selected features whose curves cannot be interpreted as their own effects."""
        return [name for name, role in self.roles.items() if role is FeatureRole.ADJUSTMENT_ONLY]

    @property
    def adjusted_for(self) -> list[str]:
        """The other selected columns, then those of the base terms; empty without a treatment."""
        if self.space.adjustment is None:
            return []
        exclusions = self.space.excluded_columns.items()
        return [
            *(name for name, role in self.roles.items() if role is not FeatureRole.TREATMENT),
            *(name for name, exclusion in exclusions if exclusion == BASE_TERM_EXCLUSION),
        ]

    @property
    def score(self) -> float:
        """The score of `best`."""
        return self.best.score

    @property
    def score_name(self) -> str:
        """The description of the objective."""
        return self.space.objective.description

    @property
    def proven(self) -> bool:
        """Whether it is proven that no feasible subset is better."""
        return self.config.options.exact and self.open_bound is None

    @property
    def upper_bound(self) -> float | None:
        """After an exact search, a score that no feasible subset exceeds."""
        return self.score if self.proven else self.open_bound

    @property
    def basis_sizes(self) -> dict[str, int]:
        """The final ``k`` of each selected smooth, by column name."""
        return self.best.basis_sizes

    @property
    def family(self) -> Family:
        """The family and link of every fit."""
        return self.space.family

    @property
    def fitter(self) -> str:
        """The mgcv function of every fit: "gam" or "bam"."""
        return self.space.fit_options.fitter

    @property
    def method(self) -> str:
        """The smoothing parameter estimation method of every fit: "REML" or "ML"."""
        return self.space.fit_options.method

    @property
    def n_rows(self) -> int:
        """The number of rows in every fit."""
        return self.space.n_rows

    @property
    def n_incomplete(self) -> int:
        """The number of rows that were dropped for missing values."""
        return self.space.data.n_incomplete

    @property
    def set_aside(self) -> dict[str, str]:
        """The reason for each column that was not a candidate."""
        return describe_exclusions(self.space.excluded_columns)

    @property
    def separating(self) -> list[str]:
        """The columns that separate the classes perfectly."""
        exclusions = self.space.excluded_columns.items()
        return [name for name, item in exclusions if item.reason is ExclusionReason.SEPARATION]

    @property
    def failure(self) -> str | None:
        """A message on why no subset is feasible; None if one is."""
        if self.feasible:
            return None
        if not self.space.candidates:
            return "No feasible set exists: every column was set aside."
        if self.base_overlap:
            verb = "exists" if self.proven else "was found"
            return f"No feasible set {verb}. {self.base_overlap.describe()}"
        constraints, allowed = self.constraints, self.allowed
        if not allowed:
            return "No feasible set was found among the subsets that the search drew."
        best = min(allowed, key=lambda evaluation: evaluation.sort_key)
        return (
            f"No feasible set {'exists' if self.proven else 'was found'}. The best that was tried, "
            f"{', '.join(best.features)}, fails because {constraints.describe_infeasibility(best)}."
            " Relax max_concurvity or alpha, lower k, or use more rows."
        )

    def tabulate_terms(self) -> pd.DataFrame:
        """Return one row for each term of `best`: base terms, then the others in column order."""
        feature_indices, measure = self.space.feature_indices, self.constraints.measure
        # An indicator that several features share follows the last of them.
        column_indices = {
            term.name: index
            for index, candidate in enumerate(self.space.candidates)
            for term in candidate.terms
        }

        def get_sort_key(term: TermResult) -> tuple[int, bool]:
            index = feature_indices.get(term.feature or "", column_indices.get(term.column, -1))
            return index, term.role is TermRole.MISSING_INDICATOR

        terms = sorted(self.best.terms, key=get_sort_key)
        rows = [
            (t.feature, t.label, t.k, t.edf, t.p_value, t.get_concurvity(measure), t.gain)
            for t in terms
        ]
        table = pd.DataFrame(rows, columns=TERM_COLUMNS).astype({"k": "Int64"})
        if any(term.base_concurvity for term in terms):
            overlaps = [term.get_base_concurvity(measure) for term in terms]
            table.insert(TERM_COLUMNS.index("concurvity") + 1, "base_concurvity", overlaps)
        if roles := {name: role.value for name, role in self.roles.items()}:
            table["role"] = table["feature"].map(roles)
        if self.space.form_decisions:
            decisions = {
                (candidate.name, term.name): find_form_decision(self.space, term)
                for candidate in self._selected_candidates
                for term in candidate.terms
            }
            found = [decisions.get((t.feature or "", t.column)) for t in terms]
            table["form"] = [decision and decision.form.value for decision in found]
            table["form_reason"] = [decision and decision.describe() for decision in found]
        return table.drop(columns="gain") if self.constraints.min_gain is None else table

    def tabulate_alternatives(self) -> pd.DataFrame:
        """Return one row for each feasible subset besides `best`, the best first."""
        return self._tabulate_subsets(self.feasible[1:]).drop(columns=["feasible", "reason"])

    def tabulate_history(self) -> pd.DataFrame:
        """Return one row for each evaluated subset, in the order of evaluation."""
        return self._tabulate_subsets(self.evaluations)

    def _tabulate_subsets(self, evaluations: Iterable[Evaluation]) -> pd.DataFrame:
        return pd.DataFrame(list(map(self._create_row, evaluations)), columns=SUBSET_COLUMNS)

    def _create_row(self, evaluation: Evaluation) -> tuple[object, ...]:
        reason = self.constraints.describe_infeasibility(evaluation)
        return (
            evaluation.features,
            len(evaluation.columns),
            evaluation.score,
            evaluation.basis_sizes,
            1 + sum(term.edf for term in evaluation.terms) if evaluation.terms else nan,
            evaluation.get_max_concurvity(self.constraints.measure),
            max((p_value for _, p_value in evaluation.compute_feature_p_values()), default=nan),
            reason is None,
            reason,
            evaluation.warnings,
        )
