"""The two stages of a search with ``interactions``: the additive model, and then its pairs."""

from dataclasses import replace

import numpy as np

from gamr import _r
from gamr.search.context import SearchContext
from gamr.search.deadline import Deadline
from gamr.search.interactions.screening import screen_pairs
from gamr.search.result import SearchResult
from gamr.search.tuning import CANDIDATES_PER_INTERACTION, MIN_INTERACTION_CANDIDATES


def search_in_stages(context: SearchContext, rng: np.random.Generator) -> SearchResult:
    """Search the additive space of ``context``, and then that space with the screened pairs.

    Only the second stage needs a proof, because its space contains that of the first.
    """
    config = context.config
    if not config.interactions:
        return context.search(rng)
    deadline = Deadline.from_time_limit(config.options.time_limit)
    additive = context.search(rng, options=replace(config.options, exact=False))
    count = max(CANDIDATES_PER_INTERACTION * config.interactions, MIN_INTERACTION_CANDIDATES)
    with _r.limit_blas_threads():
        screened = screen_pairs(context, additive.best, count)
    space = context.space
    # A joint term would replace the term that keep requires.
    kept = set(space.find_subset(config.constraints.keep))
    composition = replace(
        space.composition,
        pairs=tuple(map(space.get_names, sorted(screened.pairs))),
        joint_pairs=tuple(
            space.get_names(pair) for pair in sorted(screened.joint_pairs) if kept.isdisjoint(pair)
        ),
        max_interactions=config.interactions,
        screened_count=screened.screened_count,
    )
    return context.search_interactions(composition, deadline)
