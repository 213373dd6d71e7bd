"""The rows of a search, its rule, and the model of each subset."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import ClassVar, Self

from gamr import _r
from gamr._utils.typing import IndexArray
from gamr.data.columns import EncodedValues, replace_aliases
from gamr.data.exclusions import Exclusion
from gamr.model.families import Family
from gamr.model.fitted import raise_validation_error
from gamr.model.spec import FitOptions, FitterPolicy, ModelSpec, choose_fitter
from gamr.model.terms import BaseTerm, SizedTerms, Term, TermRole
from gamr.prediction.encoding import GROUP_COLUMN
from gamr.search.adjustment import Adjustment
from gamr.search.candidate import (
    Composition,
    compose_candidates,
    drop_constant_terms,
)
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.form_decision import FormDecision
from gamr.search.objective import (
    AdjustedDeviance,
    MarginalLikelihood,
    Objective,
    PenalizedLikelihood,
)
from gamr.search.significance import Significance
from gamr.search.subsets import CandidateSet, Subset


@dataclass(frozen=True, eq=False)
class SearchSpace(CandidateSet):
    """The candidates of a search with their ``data``, and the model of each subset.

    It has the paper's rule. The space of another rule overrides the section "The rule".

    Attributes
    ----------
    base_formula : str
        The terms of every model, as the right-hand side of a formula under the aliases.
    requested_fitter : {"auto", "gam", "bam"}
        `fit_options` has the fitter that results from it.
    has_monotone_constraints : bool
        Whether ``monotone`` names any column.
    excluded_columns : dict
        The exclusion of each column that is not a candidate, by name.
    adjustment : Adjustment or None
        None without a treatment. It does not depend on the target, so `take_rows` retains it.
    """

    rule_name: ClassVar[str] = "paper"

    data: EncodedDataset
    base_formula: str = ""
    requested_fitter: str = "gam"
    has_monotone_constraints: bool = False
    excluded_columns: dict[str, Exclusion] = field(default_factory=dict)
    adjustment: Adjustment | None = None

    @property
    def family(self) -> Family:
        """The distribution of the target, and the link of every fit."""
        return self.data.family

    @property
    def n_rows(self) -> int:
        """The number of rows in every fit."""
        return self.data.n_rows

    def take_rows(self, rows: IndexArray) -> Self:
        """Return the space on the indices ``rows``, without the terms that are constant there."""
        space = self._take_column_rows(rows).compose(Composition(joint=self.composition.joint))
        return space.update_dispersion().compose(self.composition)

    def _take_column_rows(self, rows: IndexArray) -> Self:
        """Return `take_rows` without the candidates of several columns."""
        data = self.data.take_rows(rows)

        @cache  # A shared term must remain one object.
        def recount_term(term: Term) -> Term:
            return term.recount(data.values[term.alias])

        candidates = drop_constant_terms(
            replace(candidate, terms=tuple(map(recount_term, candidate.terms)))
            for candidate in self.column_candidates or self.candidates
        )
        return replace(
            self, data=data, candidates=candidates, composition=Composition(), column_candidates=()
        )

    def compose(self, composition: Composition) -> Self:
        """Return the space with the candidates of ``composition``, in place of any earlier ones.

        With the same joint terms of the user, every subset without an interaction retains its
        indices, terms and score.
        """
        if composition == self.composition:
            return self
        columns = self.column_candidates or self.candidates
        existing = {candidate.name: candidate for candidate in self.candidates}
        candidates = tuple(
            existing.get(candidate.name, candidate)
            for candidate in compose_candidates(columns, composition, self.data.values)
        )
        return replace(
            self, candidates=candidates, composition=composition, column_candidates=columns
        )

    # The terms of every model

    @cached_property
    def base_terms(self) -> tuple[Term, ...]:
        """The terms into which mgcv expands ``base_formula`` on these rows."""
        if not self.base_formula:
            return ()
        translate = partial(replace_aliases, columns=self.data.columns)
        # fit_options depends on these terms, but a formula does not depend on fit_options.
        formula = self._create_spec((), FitOptions()).formulas[0]
        reply = _r.call(
            "describe_base_terms",
            translate=translate,
            formula=formula,
            data=self.select_columns(()),
        )
        raise_validation_error(reply, translate)
        descriptions = reply["label"], reply["coefficient_count"], reply["is_random"]
        return tuple(
            BaseTerm(
                translate(label),
                label,
                int(coefficient_count),
                role=TermRole.RANDOM if is_random else TermRole.BASE,
            )
            for label, coefficient_count, is_random in zip(*descriptions, strict=True)
        )

    @cached_property
    def has_random_effects(self) -> bool:
        """Whether the base formula contains a random effect."""
        return any(term.role is TermRole.RANDOM for term in self.base_terms)

    @property
    def group_alias(self) -> str:
        """The alias of the column of a random intercept for ``groups``; empty without one."""
        return next((item.alias for item in self.data.columns if item.name == GROUP_COLUMN), "")

    @property
    def has_group_effect(self) -> bool:
        """Whether the base formula contains a random intercept for ``groups``."""
        return bool(self.group_alias)

    # The rule

    @cached_property
    def objective(self) -> Objective:
        """The score to maximize."""
        if self.has_marginal_score:
            return MarginalLikelihood(self.n_rows)
        if self.family.has_likelihood_score:
            return PenalizedLikelihood(self.n_rows, self.null_loss, self.data.total_weight)
        return AdjustedDeviance(self.n_rows)

    @property
    def has_marginal_score(self) -> bool:
        """Whether there are random effects, and mgcv has a marginal likelihood to score them by."""
        return self.has_random_effects and not self.family.is_general

    @cached_property
    def null_loss(self) -> float:
        """-2 log likelihood of the model without terms, if the family has a likelihood score."""
        response, family = self.data.response, self.family.to_r()
        loss, _ = _r.call_capturing_warnings("compute_null_loss", response=response, family=family)
        return float(loss[0])

    def update_dispersion(self) -> Self:
        """Return the space with a scale and theta that allow for its joint terms and pairs.

        It is this object if the rule fixes neither, or if they would change little.
        """
        return self

    @cached_property
    def fit_options(self) -> FitOptions:
        """The fitter, method and penalties of every fit."""
        return self._create_fit_options()

    @cached_property
    def significance(self) -> Significance:
        """The limit on each feature's p-value."""
        return self._create_significance()

    def _create_significance(self) -> Significance:
        interactions = (self.candidates[index] for index in self.interaction_indices)
        return Significance(
            exempt=() if self.adjustment is None else self.adjustment.required,
            interactions={candidate.name: candidate.parents for candidate in interactions},
            screened_count=self.composition.screened_count,
        )

    @property
    def requested_family(self) -> Family:
        """`family` before the rule fixed any of its parameters."""
        return self.family

    @property
    def model_family(self) -> Family:
        """The family that mgcv fits, which has the deviance of `family`."""
        return self.family

    @property
    def form_decisions(self) -> Mapping[str, FormDecision]:
        """The form of each term and the reason for it, by column name, if the rule chooses it."""
        return {}

    @property
    def rule_key(self) -> tuple[object, ...]:
        """What the rule adds to the checkpoint key of an evaluation."""
        return ()

    def _create_fit_options(self) -> FitOptions:
        if (series := self.data.series) is not None:
            return FitOptions(method=self.objective.method, rho=series.rho)
        # A discrete bam cannot estimate by ML, which random effects require.
        needs_gam = self.has_random_effects or self.family.is_general
        requested = "gam" if needs_gam else self.requested_fitter
        fitter = choose_fitter(requested, FitterPolicy.SEARCH, self.n_rows)
        return FitOptions(method=self.objective.method, fitter=fitter)

    # Terms and formulas

    def list_terms(self, subset: Subset) -> list[Term]:
        """Return the terms of ``subset``'s model: base terms, parametric terms, then smooths."""
        terms = dict.fromkeys(term for feature in subset for term in self.candidates[feature].terms)
        return sorted([*self.base_terms, *terms], key=lambda term: term.is_smooth)

    def map_terms_to_features(self, subset: Subset) -> dict[Term, str | None]:
        """Return the feature of each term in ``subset``; None if several features share it."""
        features: dict[Term, str | None] = {}
        for candidate in (self.candidates[feature] for feature in subset):
            for term in candidate.terms:
                features[term] = None if term in features else candidate.name
        return features

    def create_spec(self, sized_terms: SizedTerms) -> ModelSpec:
        """Return the model of ``sized_terms``, with the base terms and any offset."""
        return self._create_spec(sized_terms, self.fit_options)

    def list_aliases(self, sized_terms: SizedTerms) -> set[str]:
        """Return the aliases of the columns that ``sized_terms`` and the base formula read."""
        base_aliases = {alias for alias in self.data.values if alias in self.base_formula}
        return base_aliases.union(*(term.column_aliases for term, _ in sized_terms))

    def select_columns(self, sized_terms: SizedTerms) -> dict[str, EncodedValues]:
        """Return the columns that the model of ``sized_terms`` reads, and the response."""
        return self.data.select_columns(self.list_aliases(sized_terms))

    def _create_spec(self, sized_terms: SizedTerms, options: FitOptions) -> ModelSpec:
        has_offset = self.data.offset is not None
        return ModelSpec.from_terms(
            sized_terms,
            self.model_family,
            options,
            base_formula=self.base_formula,
            has_offset=has_offset,
        )
