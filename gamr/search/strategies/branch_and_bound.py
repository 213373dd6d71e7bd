"""Proof of the best subset, by best-first branch and bound over the admissible subsets."""

from dataclasses import dataclass
from functools import partial
from heapq import heappop, heappush
from itertools import count
from math import inf

from gamr.model.terms import SizedTerms, Term, TermRole
from gamr.search.pruning import ProofPruner
from gamr.search.strategies.bounds import TRIVIAL_BOUND, create_bounds
from gamr.search.strategies.state import SearchState
from gamr.search.subsets import Subset, add_features
from gamr.search.tuning import (
    MAX_BOUNDED_K_COMBINATIONS,
    MAX_PROOF_BATCH_SIZE,
    MIN_PROOF_BATCH_SIZE,
)


@dataclass(frozen=True, slots=True)
class Branch:
    """The subsets that add at least one of ``undecided`` to ``included``."""

    included: Subset
    undecided: tuple[int, ...]


class BranchAndBound:
    """Keeps a bound on every unresolved subset, and expands the node with the highest."""

    def __init__(self, state: SearchState) -> None:
        resources = state.resources
        self._space, self._kept, self._basis_size = state.space, state.kept, resources.basis_size
        self._cache, self._constraints = state.cache, state.constraints
        self._pruner, self._deadline = ProofPruner(resources, state.constraints), state.deadline
        self._get_initial_terms = resources.get_initial_terms
        feasible = state.list_feasible()
        min_score = state.constraints.resolve_min_score(state.cache.base_score)
        self._best_score = feasible[0].score if feasible else min_score
        self._bounds = create_bounds(resources, feasible[0].subset if feasible else ())
        self._heap: list[tuple[float, int, Branch | Subset]] = []
        self._insertion_counter = count()
        self._inconclusive_bound = -inf

    def run_search(self) -> float | None:
        """Evaluate until the deadline; return the highest open bound, or None after a proof.

        A subset that mgcv could not evaluate stays open, unless its bound rules it out.
        """
        kept, evaluations = self._kept, self._cache.evaluations

        def compute_addition_bound(feature: int) -> float:
            return self._bounds.compute_bound(
                self._get_initial_terms(add_features(kept, feature)), 1
            )

        undecided = [index for index in range(len(self._space.candidates)) if index not in kept]
        # If the strongest features are decided first, the branches without them are pruned early.
        undecided.sort(key=compute_addition_bound, reverse=True)
        self._expand_subset(kept, undecided, TRIVIAL_BOUND)
        batch_size = MIN_PROOF_BATCH_SIZE
        while batch := self._pop_batch(batch_size):
            batch_size = min(2 * batch_size, MAX_PROOF_BATCH_SIZE)
            self._cache.run_fit_step(batch, self._deadline)
            completed = (evaluations[subset] for subset in batch if subset in evaluations)
            if feasible := self._constraints.sort_feasible(completed):
                self._best_score = max(self._best_score, feasible[0].score)
            for subset, bound in batch.items():
                self._push_subset(subset, bound)
        open_bound = max(self._inconclusive_bound, -self._heap[0][0] if self._heap else -inf)
        return open_bound if open_bound > -inf and open_bound >= self._best_score else None

    def _has_open_nodes(self) -> bool:
        return bool(self._heap) and -self._heap[0][0] >= self._best_score

    def _pop_batch(self, batch_size: int) -> dict[Subset, float]:
        """Split branches until ``batch_size`` subsets are popped; return them with their bounds."""
        batch: dict[Subset, float] = {}
        while self._has_open_nodes() and len(batch) < batch_size and not self._deadline.is_expired:
            negative_bound, _, node = heappop(self._heap)
            if isinstance(node, Branch):
                feature, *undecided = node.undecided
                self._expand_subset(
                    add_features(node.included, feature), undecided, -negative_bound
                )
                self._push_branch(Branch(node.included, tuple(undecided)), -negative_bound)
            else:
                batch[node] = -negative_bound
        return batch

    def _expand_subset(self, subset: Subset, undecided: list[int], parent_bound: float) -> None:
        """Push ``subset``, and the branch of its supersets within ``undecided``."""
        is_admissible = self._pruner.is_subset_admissible
        if is_admissible(subset):
            self._push_subset(subset, parent_bound)
            addable = tuple(item for item in undecided if is_admissible(add_features(subset, item)))
            self._push_branch(Branch(subset, addable), parent_bound)

    def _push_branch(self, branch: Branch, parent_bound: float) -> None:
        space = self._space
        if space.interaction_indices:  # A pair cannot be added once a parent has been left out.
            available = {*branch.included, *branch.undecided}
            if not available.issuperset(space.add_ancestors(branch.included)):
                return
            addable = (
                f for f in branch.undecided if available.issuperset(space.add_ancestors((f,)))
            )
            branch = Branch(branch.included, tuple(addable))
        if not branch.undecided:
            return
        terms = self._space.list_terms(add_features(branch.included, *branch.undecided))
        span = self._basis_size.maximize_k(self._basis_size.assign_initial_k(terms))
        min_edf = self._compute_min_edf(self._space.list_terms(branch.included))
        feature_count, interaction_count = space.measure_size(branch.included)
        feature_count += not any(space.candidates[item].is_pair for item in branch.undecided)
        bound = self._bounds.compute_bound(
            span, min_edf, self._best_score, feature_count, interaction_count
        )
        self._push_node(branch, min(parent_bound, bound))

    def _push_subset(self, subset: Subset, parent_bound: float) -> None:
        """Push the next fit of ``subset``, unless it is inadmissible at its current ``k``."""
        evaluation = self._cache.evaluations.get(subset)
        is_open = evaluation is None or self._constraints.is_inconclusive(evaluation)
        if not (subset and is_open and self._space.is_valid_subset(subset)):
            return
        sized_terms = self._cache.get_next_terms(subset)
        if not self._pruner.is_model_admissible(sized_terms):
            return
        bound = min(
            parent_bound, self._bound_over_k(sized_terms, *self._space.measure_size(subset))
        )
        if evaluation is None:
            self._push_node(subset, bound)
        else:
            self._inconclusive_bound = max(self._inconclusive_bound, bound)

    def _push_node(self, node: Branch | Subset, bound: float) -> None:
        if bound >= self._best_score:
            heappush(self._heap, (-bound, next(self._insertion_counter), node))

    def _bound_over_k(
        self, current: SizedTerms, feature_count: int, interaction_count: int
    ) -> float:
        """Bound the score over the admissible basis sizes that ``current`` can still reach."""
        is_admissible = self._pruner.is_model_admissible
        terms = [term for term, _ in current]
        compute_bound = partial(
            self._bounds.compute_bound,
            min_edf=self._compute_min_edf(terms),
            min_features=feature_count,
            min_interactions=interaction_count,
        )
        largest = self._basis_size.maximize_k(current)
        bound = compute_bound(largest)
        if bound < self._best_score or is_admissible(largest):
            return bound

        heap: list[tuple[float, int, SizedTerms]] = []
        visited: set[SizedTerms] = set()

        def push_model(model: SizedTerms) -> None:
            if model not in visited:
                visited.add(model)
                heappush(heap, (-compute_bound(model), len(visited), model))

        admissible_k = {term: self._list_admissible_k(current, term) for term in terms}
        push_model(tuple((term, sizes[-1]) for term, sizes in admissible_k.items()))
        while True:
            negative_bound, _, model = heappop(heap)
            is_over_budget = len(visited) > MAX_BOUNDED_K_COMBINATIONS
            if -negative_bound < self._best_score or is_over_budget or is_admissible(model):
                return min(bound, -negative_bound)
            for index, (term, k) in enumerate(model):
                sizes = admissible_k[term]
                smaller_k = sizes[max(sizes.index(k) - 1, 0)]
                push_model((*model[:index], (term, smaller_k), *model[index + 1 :]))

    def _list_admissible_k(self, sized_terms: SizedTerms, term: Term) -> list[int]:
        """Return the values that the ``k`` of ``term`` can take if only it increases."""
        sizes = [dict(sized_terms)[term]]
        while sizes[-1] < self._basis_size.get_max_k(term):
            sized_terms = self._basis_size.increase_k(sized_terms, [term])
            if not self._pruner.is_model_admissible(sized_terms):
                break
            sizes.append(dict(sized_terms)[term])
        return sizes

    def _compute_min_edf(self, terms: list[Term]) -> int:
        """Return a lower bound on the total edf of an admissible model that contains ``terms``."""
        # An unpenalized coefficient has one edf, unless it is aliased, constrained or has a prior.
        space = self._space
        is_restricted = space.has_monotone_constraints or space.fit_options.prior_precision > 0
        if is_restricted or not self._pruner.limits_concurvity:
            return 1
        # The limit does not prevent a term from being aliased with those that are projected out.
        unaliased = (term for term in terms if not space.projected_terms.get(term))
        return 1 + sum(term.min_edf for term in unaliased if term.role is TermRole.FEATURE)
