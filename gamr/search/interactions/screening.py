"""The choice of the pairs that become candidates, from the residuals of an additive model."""

import heapq
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import combinations
from math import comb

import numpy as np

from gamr._utils.typing import FloatArray, IndexArray
from gamr.model.interactions import describe_joint_restriction, describe_pair_restriction
from gamr.model.terms import TermRole
from gamr.search.context import SearchContext
from gamr.search.evaluation import Evaluation, get_fitted_terms
from gamr.search.interactions.marginals import MarginalBasis
from gamr.search.interactions.score_tests import ScoreTest, WorkingModel, combine_tests
from gamr.search.pruning import SubsetPruner
from gamr.search.rules.adaptive import list_pilot_spaces
from gamr.search.rules.spans import orthonormalize_centred
from gamr.search.subsets import Subset, add_features

type Pair = tuple[int, int]
"""Two ascending indices into ``SearchSpace.candidates``."""

# Rows are sampled to this number, and to this many values of all features: 200 MB of bases.
MAX_SCREENED_ROWS = 20_000
MAX_SCREENED_CELLS = 2_500_000
# 124,750 pairs, whose approximate tests take about a second.
MAX_SCREENED_FEATURES = 500
# The product of the rows and the pairs that get the full test, which then takes about a second.
MAX_TESTED_CELLS = 1_000_000
MIN_TESTED_PAIRS = 100
# The screen's false discovery rate over alpha. It is above 1 because mgcv's test follows.
SCREENING_LEVEL_FACTOR = 2
# The level, among all features, at which a main effect that the model lacks is adjusted for.
MAIN_EFFECT_LEVEL = 0.01
# Joint terms, and pairs that displace a selected feature, often fail. Each kind gets at most this
# fraction of the candidates.
MAX_UNCERTAIN_FRACTION = 1 / 3


@dataclass(frozen=True, slots=True)
class ScreenedPairs:
    """The result of `screen_pairs`.

    Attributes
    ----------
    pairs : tuple of Pair
        The candidates for an interaction, the most promising first.
    joint_pairs : tuple of Pair
        Likewise for a joint term: numeric columns that exceed the limit on concurvity together.
    screened_count : int
        The number of pairs from which they were chosen.
    """

    pairs: tuple[Pair, ...] = ()
    joint_pairs: tuple[Pair, ...] = ()
    screened_count: int = 0


class PairKind(Enum):
    """How the limit on concurvity lets two features enter the additive model."""

    ADDITION = auto()
    SWAP = auto()
    JOINT = auto()
    INADMISSIBLE = auto()


def screen_pairs(context: SearchContext, best: Evaluation, count: int) -> ScreenedPairs:
    """Return at most ``count`` pairs and joint pairs with evidence of an interaction.

    ``best`` is the best additive model in ``context``; its subset may be empty. After a search of a
    subsample, the same rows are screened.
    """
    source = context.subsample_context or context
    features = _list_pairable_features(source)
    if len(features) < 2 or count < 1:
        return ScreenedPairs()
    best = replace(best, subset=source.space.find_subset(best.features))
    screened = PairScreen(source, best, features).select_pairs(count)

    def convert_indices(pairs: Sequence[Pair]) -> tuple[Pair, ...]:
        subsets = (context.space.find_subset(source.space.get_names(pair)) for pair in pairs)
        return tuple((first, second) for first, second in subsets)

    return replace(
        screened,
        pairs=convert_indices(screened.pairs),
        joint_pairs=convert_indices(screened.joint_pairs),
    )


class PairScreen:
    """Tests the pairs of ``features`` on the working residuals of ``best`` in ``context``."""

    def __init__(self, context: SearchContext, best: Evaluation, features: Sequence[int]) -> None:
        self._space, self._subset = context.space, best.subset
        self._constraints = context.config.constraints
        worst_case = replace(self._constraints, measure="worst", max_features=None)
        self._pruner = SubsetPruner(context.resources, worst_case)
        row_limit = MAX_SCREENED_CELLS // min(len(features), MAX_SCREENED_FEATURES)
        rows = self._space.data.sample_row_indices(min(MAX_SCREENED_ROWS, row_limit))
        self._row_count = len(rows)
        self._models = _fit_working_models(context, best, rows)
        self._marginals = self._build_marginals(features, rows)
        self._pair_count = comb(len(self._marginals), 2)
        tests = {feature: self._test_main_effect(item) for feature, item in self._marginals.items()}
        limit = MAIN_EFFECT_LEVEL / max(len(tests), 1)
        omitted = {feature: test for feature, test in tests.items() if test.p_value <= limit}
        # A joint term also gains the main effect of a column that the limit has excluded.
        self._joint_tests = {
            pair: test
            for feature, test in omitted.items()
            for pair in self._list_conflicting_pairs(feature)
        }
        # Pairs of correlated columns could otherwise substitute for these main effects.
        for feature in sorted(omitted, key=omitted.__getitem__):
            if self._test_main_effect(self._marginals[feature]).p_value <= limit:
                self._add_columns(self._marginals[feature].main_effect)

    def select_pairs(self, count: int) -> ScreenedPairs:
        """Select at most ``count`` pairs forward, at the Benjamini-Hochberg limits.

        Each is tested again given the earlier ones, so that the correlated substitutes of one
        strong pair cannot displace every other. If any pair passes, those with a p-value up to
        ``alpha`` complete the count, because mgcv's test has more power than this robust one.
        """
        pairs = dict.fromkeys([*self._list_promising_pairs(), *self._joint_tests])
        ranking = sorted((self._test_pair(pair), pair) for pair in pairs)
        loosest_limit = self._compute_limit(count)
        queue = [(test, pair, 0) for test, pair in ranking if test.p_value <= loosest_limit]
        selected: dict[Pair, PairKind] = {}
        adjustment_count = 0
        while queue and len(selected) < count:
            test, pair, tested_at = heapq.heappop(queue)
            if (kind := self._classify_pair(pair, selected, count)) is PairKind.INADMISSIBLE:
                continue
            if tested_at < adjustment_count:
                heapq.heappush(queue, (self._test_pair(pair), pair, adjustment_count))
                continue
            if test.p_value > self._compute_limit(len(selected) + 1):
                continue
            selected[pair] = kind
            if kind is PairKind.ADDITION:
                self._adjust_for_pair(pair)
                adjustment_count += 1
        for test, pair in ranking if selected else ():
            if len(selected) == count or test.p_value > self._constraints.alpha:
                break
            if pair not in selected:
                kind = self._classify_pair(pair, selected, count)
                if kind is not PairKind.INADMISSIBLE:
                    selected[pair] = kind
        # Only a fit shows whether two columns exceed the limit by a measure other than "worst".
        is_worst = self._constraints.measure == "worst"
        return ScreenedPairs(
            tuple(
                pair for pair, kind in selected.items() if not (is_worst and kind is PairKind.JOINT)
            ),
            tuple(pair for pair, kind in selected.items() if kind is PairKind.JOINT),
            self._pair_count,
        )

    def _build_marginals(
        self, features: Sequence[int], rows: IndexArray
    ) -> dict[int, MarginalBasis]:
        """Return the bases of ``features``. Above the limit, weak main effects are dropped."""

        def build_marginal(feature: int) -> MarginalBasis:
            terms, values = self._space.candidates[feature].terms, self._space.data.values
            return MarginalBasis.from_values(*(values[term.alias][rows] for term in terms))

        def compute_priority(feature: int) -> tuple[bool, ScoreTest]:
            return feature not in self._subset, self._test_main_effect(build_marginal(feature))

        if len(features) > MAX_SCREENED_FEATURES:
            features = sorted(heapq.nsmallest(MAX_SCREENED_FEATURES, features, compute_priority))
        marginals = {feature: build_marginal(feature) for feature in features}
        return {feature: item for feature, item in marginals.items() if item.functions.size}

    def _list_conflicting_pairs(self, feature: int) -> list[Pair]:
        """Return the pairs of ``feature`` and a selected one that only a joint term can contain."""
        partners = () if feature in self._subset else self._marginals.keys() & self._subset
        pairs = ((min(feature, partner), max(feature, partner)) for partner in partners)
        return [pair for pair in pairs if self._is_numeric(pair) and not self._is_admissible(pair)]

    def _adjust_for_pair(self, pair: Pair) -> None:
        first, second = (self._marginals[feature] for feature in pair)
        self._add_columns(np.hstack([first.main_effect, second.main_effect]))
        self._add_columns(first.multiply_functions(second)[0])

    def _add_columns(self, columns: FloatArray) -> None:
        for model in self._models:
            model.add_columns(columns)

    def _list_promising_pairs(self) -> list[Pair]:
        """Return all pairs if their full tests are affordable, and else the best by an estimate."""
        pair_limit = max(MAX_TESTED_CELLS // self._row_count, MIN_TESTED_PAIRS)
        pairs = list(combinations(self._marginals, 2))
        if len(pairs) <= pair_limit:
            return pairs
        marginals = list(self._marginals.values())
        deviates = np.max([model.approximate_pair_tests(marginals) for model in self._models], 0)
        order = np.argsort(-deviates[np.triu_indices(len(marginals), 1)], kind="stable")
        return [pairs[index] for index in order[:pair_limit]]

    def _classify_pair(self, pair: Pair, selected: Mapping[Pair, PairKind], count: int) -> PairKind:
        """Return the kind of ``pair``, or INADMISSIBLE if ``selected`` has enough of that kind."""
        if self._is_admissible(add_features(self._subset, *pair)):
            return PairKind.ADDITION
        if self._is_admissible(pair):
            kind = PairKind.SWAP
        elif self._is_numeric(pair):
            kind = PairKind.JOINT
        else:
            kind = PairKind.INADMISSIBLE if self._constraints.measure == "worst" else PairKind.SWAP
        has_capacity = Counter(selected.values())[kind] < MAX_UNCERTAIN_FRACTION * count
        return kind if has_capacity else PairKind.INADMISSIBLE

    def _is_numeric(self, pair: Pair) -> bool:
        """Return whether both columns of ``pair`` are numeric, with enough values for a surface."""
        terms = (self._space.candidates[feature].terms[0] for feature in pair)
        return not any(describe_joint_restriction(term, self._space.data.values) for term in terms)

    def _is_admissible(self, subset: Subset) -> bool:
        return subset == self._subset or self._pruner.is_subset_admissible(subset)

    def _compute_limit(self, rank: int) -> float:
        alpha = self._constraints.alpha
        # A false discovery rate of 1 is no constraint.
        return 1 if alpha == 1 else SCREENING_LEVEL_FACTOR * alpha * rank / max(self._pair_count, 1)

    def _test_main_effect(self, marginal: MarginalBasis) -> ScoreTest:
        return combine_tests([model.test_main_effect(marginal) for model in self._models])

    def _test_pair(self, pair: Pair) -> ScoreTest:
        first, second = (self._marginals[feature] for feature in pair)
        test = combine_tests([model.test_pair(first, second) for model in self._models])
        return combine_tests([test, self._joint_tests[pair]]) if pair in self._joint_tests else test


def _list_pairable_features(context: SearchContext) -> list[int]:
    """Return the candidates of one column that a pair may have as a parent.

    A pair would void a monotone constraint, and leave a treatment without a single effect.
    """
    space, config = context.space, context.config
    excluded = {*config.constraints.exclude, *config.treatment}
    return [
        feature
        for feature, candidate in enumerate(space.candidates)
        if candidate.name not in excluded and not describe_pair_restriction(candidate.terms[0])
    ]


def _fit_working_models(
    context: SearchContext, best: Evaluation, rows: IndexArray
) -> list[WorkingModel]:
    """Return a model of the terms of ``best`` on ``rows``, for each linear predictor."""
    space = context.space
    sized_terms = get_fitted_terms(space, best)
    if not best.terms:  # There is no fit to take the basis sizes from.
        sized_terms = context.resources.get_initial_terms(best.subset)
    edf = {term.column: term.edf for term in best.terms}
    blocks = context.resources.bases.get_design(sized_terms).blocks
    spans, random_effects = [], []
    for (term, _), block in zip(sized_terms, blocks, strict=True):
        span = orthonormalize_centred(block.evaluate_functions(rows).T)
        if term.role is TermRole.RANDOM and term.name in edf:
            random_effects.append((span, edf[term.name] / len(block.gram_indices)))
        else:
            spans.append(span)
    sample = replace(space, data=space.data.take_rows(rows))
    groups = sample.data.groups if space.significance.has_design_effects else None
    theta = best.dispersion.theta if best.dispersion else None
    return [
        WorkingModel(item, theta, spans, random_effects, groups)
        for item in list_pilot_spaces(sample)
    ]
