"""The adaptive rule. A pilot fixes one term for each column, so a subset has exactly one model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, override

import pandas as pd
from scipy.special import chdtrc

from gamr._execution.hashing import compute_digest
from gamr._utils.typing import IndexArray
from gamr.data.dataset import Dataset
from gamr.data.splitting import OutOfTime
from gamr.model.families import Family, create_family
from gamr.model.forms import get_form
from gamr.model.interactions import MultiColumnTerm
from gamr.model.spec import FitOptions, FitterPolicy, choose_fitter
from gamr.model.spec_builder import list_formula_columns
from gamr.model.terms import ColumnTerm, Term
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.config import SearchConfig
from gamr.search.form_decision import FormDecision
from gamr.search.objective import AICLikelihood, MarginalLikelihood, Objective, PenalizedDeviance
from gamr.search.row_samples import check_target_varies
from gamr.search.rules.base import Rule, apply_decision
from gamr.search.rules.clustering import compute_clustering
from gamr.search.rules.curvature import CurvatureAnalysis
from gamr.search.rules.pilot import Pilot
from gamr.search.rules.serial import resolve_rho
from gamr.search.rules.shrinkage import choose_discrete_form
from gamr.search.rules.spans import build_span
from gamr.search.rules.thresholds import (
    MAX_GROUP_EFFECT_COST,
    MAX_INTERACTION_VARIANCE_RATIO,
    OVERDISPERSION_LEVEL,
    PARAMETER_DIGITS,
    PRIOR_PRECISION,
    SMALL_K,
)
from gamr.search.significance import DesignEffect, FalseDiscoveryControl
from gamr.search.space import SearchSpace


@dataclass(frozen=True)
class AdaptiveRule(Rule):
    """Chooses forms by a pilot, scores by AIC, and controls the false discovery rate.

    Attributes
    ----------
    basis_size : BasisSizePolicy
        ``k`` is the usual size of a smooth, and ``grow_k`` permits a larger one.
    prespecified : tuple of str
        The features in ``keep``.
    has_grouped_rows : bool
        Whether rows with the same group label may be correlated.
    has_group_intercept : bool
        Whether a random intercept models that.
    """

    transforms_far_tails = True

    basis_size: BasisSizePolicy
    alpha: float
    prespecified: tuple[str, ...] = ()
    has_grouped_rows: bool = False
    has_group_intercept: bool = False

    @classmethod
    @override
    def from_config(cls, config: SearchConfig) -> Self:
        return cls(config.basis_size, config.constraints.alpha, tuple(config.constraints.keep))

    @override
    def resolve_groups(
        self, dataset: Dataset, config: SearchConfig, splitters: Sequence[object]
    ) -> tuple[Self, bool]:
        if dataset.groups is None or any(isinstance(item, OutOfTime) for item in splitters):
            return self, False
        row_count, group_count, model = len(dataset.groups), dataset.groups.nunique(), config.model
        if not 1 < group_count < row_count or _has_group_column(dataset, model.base):
            return self, False
        # Only gam has the marginal likelihood by which a random intercept is scored.
        fitter = choose_fitter(model.fitter, FitterPolicy.SEARCH, row_count)
        is_affordable = row_count * group_count**2 <= MAX_GROUP_EFFECT_COST
        has_intercept = fitter == "gam" and is_affordable and not model.monotone
        rule = replace(self, has_grouped_rows=True, has_group_intercept=has_intercept)
        return rule, has_intercept

    @override
    def adapt_space(self, space: SearchSpace) -> AdaptiveSpace:
        source, space = space, resolve_rho(space, self.basis_size.k)
        pilots = [
            Pilot(item, self.basis_size.k, self.has_grouped_rows)
            for item in list_pilot_spaces(space)
        ]
        terms, decisions = self._choose_terms(space, pilots)
        pilot = max(pilots, key=lambda pilot: pilot.group_correlation)
        family, scale = _estimate_dispersion(space, pilot)
        changes: dict[str, Any] = {
            "data": replace(space.data, family=family),
            "candidates": tuple(
                replace(candidate, terms=tuple(terms[term] for term in candidate.terms))
                for candidate in space.candidates
            ),
        }
        return AdaptiveSpace(
            **{item.name: getattr(space, item.name) for item in fields(SearchSpace)} | changes,
            source=source,
            rule=self,
            decisions=decisions,
            scale=scale,
            null_deviance=pilot.compute_null_deviance(),
            design_effects=self._compute_design_effects(space, pilot, terms),
            knot_counts=pilot.knot_counts,
        )

    def _choose_terms(
        self, space: SearchSpace, pilots: Sequence[Pilot]
    ) -> tuple[dict[Term, Term], dict[str, FormDecision]]:
        """Return the replacement of each default term, and the decisions by column name.

        A column gets the largest form that one of ``pilots`` needs. Among equals, a pilot that the
        column entered takes precedence, because the others choose a logarithm by chance.
        """
        analyses = [CurvatureAnalysis(pilot, space.data, self.basis_size) for pilot in pilots]
        terms: dict[Term, Term] = {}
        decisions = {}
        for default in pilots[0].terms:
            if default.is_smooth:
                choices = (
                    (analysis.choose_form(default), default in pilot.knot_counts)
                    for pilot, analysis in zip(pilots, analyses, strict=True)
                )
                decision, _ = max(choices, key=lambda choice: (choice[0].k or 0, choice[1]))
            else:
                decision = choose_discrete_form(default, space.data)
            if space.adjustment is not None:
                decision = space.adjustment.extend_form(default.name, decision)
            term = terms[default] = apply_decision(default, decision, space.data)
            decisions[term.name] = replace(
                decision, form=get_form(term) or decision.form, k=term.resolve_k(0) or None
            )
        return terms, decisions

    def _compute_design_effects(
        self, space: SearchSpace, pilot: Pilot, terms: Mapping[Term, Term]
    ) -> dict[str, DesignEffect]:
        if self.has_group_intercept or not pilot.group_correlation:
            return {}
        effects = {}
        for candidate in space.candidates:
            term = terms[candidate.terms[0]]
            span = build_span(space.data.values[term.alias])
            factor = 1 + pilot.group_correlation * compute_clustering(span, space.data.groups)
            # The edf of a smooth is unknown before its fit, and typically that of a small one.
            df = SMALL_K - 1 if term.is_smooth else max(span.shape[1], 1)
            effects[candidate.name] = DesignEffect(factor, df * space.family.predictor_count)
        return effects


@dataclass(frozen=True, eq=False, kw_only=True)
class AdaptiveSpace(SearchSpace):
    """The result of ``rule`` on ``source``, which has the default terms.

    Attributes
    ----------
    scale : float
        The pilot's, which all subsets share, so that noise cannot lower its own penalty.
    null_deviance : float
        The deviance of the intercept and offset.
    knot_counts : mapping
        Those of the pilot.
    """

    rule_name = "adaptive"

    source: SearchSpace
    rule: AdaptiveRule
    decisions: Mapping[str, FormDecision]
    scale: float
    null_deviance: float
    design_effects: Mapping[str, DesignEffect] = field(default_factory=dict)
    knot_counts: Mapping[ColumnTerm, int] = field(default_factory=dict)

    @override
    def _take_column_rows(self, rows: IndexArray) -> AdaptiveSpace:
        """Return the space on the indices ``rows``, from a pilot that reads no other row."""
        source = replace(self.source, requested_fitter=self.requested_fitter)
        return self.rule.adapt_space(check_target_varies(source.take_rows(rows)))

    @override
    def update_dispersion(self) -> Self:
        """Estimate them again, because an additive pilot mistakes interactions for dispersion."""
        terms = [term for term in self.projected_terms if isinstance(term, MultiColumnTerm)]
        family = self.requested_family
        has_own_scale = self.has_marginal_score and not family.has_known_scale
        if not terms or family.has_likelihood_score or has_own_scale:
            return self
        source = replace(self.source, data=replace(self.data, family=family))
        pilot = Pilot(source, self.rule.basis_size.k, self.rule.has_grouped_rows, self.knot_counts)
        count = len(self.composition.joint) + self.composition.max_interactions
        variance_ratio = pilot.add_interactions((term.parents for term in terms), count)
        family, scale = _estimate_dispersion(source, pilot)
        if variance_ratio > MAX_INTERACTION_VARIANCE_RATIO or (
            scale > MAX_INTERACTION_VARIANCE_RATIO * self.scale and not family.has_theta
        ):
            return self
        data, null_deviance = replace(self.data, family=family), pilot.compute_null_deviance()
        return replace(self, data=data, scale=scale, null_deviance=null_deviance)

    @property
    @override
    def form_decisions(self) -> Mapping[str, FormDecision]:
        return self.decisions

    @cached_property
    @override
    def significance(self) -> FalseDiscoveryControl:
        prespecified, unadjusted = self.rule.prespecified, self._create_significance()
        kept_candidates = self.get_names(self.find_subset(prespecified))
        return FalseDiscoveryControl(
            len(self.additive_indices),
            tuple(dict.fromkeys((*prespecified, *kept_candidates))),
            self._list_design_effects(),
            exempt=unadjusted.exempt,
            interactions=unadjusted.interactions,
            screened_count=unadjusted.screened_count,
        )

    def _list_design_effects(self) -> dict[str, DesignEffect]:
        """Return ``design_effects``, with those of the joint terms and pairs."""
        effects = dict(self.design_effects)
        for candidate in self.candidates if effects else ():
            # A product varies within the groups if either column does, but a sum need not.
            choose = min if candidate.is_pair else max
            column_effects = [self.design_effects[column] for column in candidate.columns]
            effects[candidate.name] = DesignEffect(
                choose(item.factor for item in column_effects),
                sum(item.df for item in column_effects),
            )
        return effects

    @cached_property
    @override
    def objective(self) -> Objective:
        penalties = {
            "size_penalties": self.significance.list_size_penalties(self.rule.alpha),
            "interaction_penalties": self.significance.list_interaction_penalties(self.rule.alpha),
        }
        if self.has_marginal_score:
            return MarginalLikelihood(self.n_rows, **penalties)
        if self.family.has_likelihood_score:
            return AICLikelihood(self.n_rows, self.null_loss, self.data.total_weight, **penalties)
        return PenalizedDeviance(self.n_rows, self.scale, self.null_deviance, **penalties)

    @cached_property
    @override
    def fit_options(self) -> FitOptions:
        options = self._create_fit_options()
        # bam and scasm take no fixed penalty, and one would change what ML integrates over.
        accepts_prior = not (
            options.is_bam or self.has_monotone_constraints or self.has_random_effects
        )
        return replace(
            options,
            scale=self.scale if self._is_overdispersed else None,
            prior_precision=PRIOR_PRECISION if self.family.is_binary and accepts_prior else 0.0,
        )

    @property
    @override
    def requested_family(self) -> Family:
        return self.source.family

    @property
    @override
    def model_family(self) -> Family:
        family = self.family
        if self._is_overdispersed and family.quasi_family_name:
            return create_family(family.quasi_family_name, family.link)
        return family

    @property
    @override
    def rule_key(self) -> tuple[object, ...]:
        terms = [term for candidate in self.candidates for term in candidate.terms]
        texts = [term.format_for_r(term.resolve_k(0)) for term in terms]
        parameters = self.rule.alpha, f"{self.scale:.6g}", self.family.parameters
        return (self.rule_name, compute_digest(texts, parameters))

    @property
    def _is_overdispersed(self) -> bool:
        return self.family.has_known_scale and self.scale > 1


def list_pilot_spaces(space: SearchSpace) -> list[SearchSpace]:
    """Return ``space`` with each response from `Family.list_pilot_responses`."""
    data = space.data
    return [
        space
        if family is data.family
        else replace(space, data=replace(data, family=family, y=y, weights=weights))
        for family, y, weights in data.family.list_pilot_responses(data.y, data.weights)
    ]


def _estimate_dispersion(space: SearchSpace, pilot: Pilot) -> tuple[Family, float]:
    """Return the family of ``space`` with the theta of ``pilot``, and the scale of ``pilot``."""
    fit = pilot.fit_with_random_effects()
    family, scale = space.family, pilot.solver.estimate_scale(fit)
    if family.has_known_scale:
        is_overdispersed = chdtrc(fit.residual_df, scale * fit.residual_df) < OVERDISPERSION_LEVEL
        scale = _round_parameter(scale) if is_overdispersed else 1.0
    # A likelihood compares models with different theta, but a deviance does not.
    if family.estimates_theta and not (space.has_random_effects or family.has_likelihood_score):
        family = family.fix_theta(_round_parameter(pilot.solver.natural_theta))
    return family, scale


def _round_parameter(value: float) -> float:
    return float(f"{value:.{PARAMETER_DIGITS}g}")


def _has_group_column(dataset: Dataset, base: str | None) -> bool:
    """Return whether ``base`` already reads a column that identifies the groups."""
    if not isinstance(base, str):
        return False
    assert dataset.groups is not None
    groups = pd.factorize(dataset.groups)[0]
    columns = dataset.frame.columns.intersection(list_formula_columns(base))
    return any((pd.factorize(dataset.frame[name])[0] == groups).all() for name in columns)
