"""The largest p-value that each feature of a subset may have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import override

import numpy as np
lazy from scipy.special import chdtrc, chdtri

# The surrogate divides by a limit, so none may underflow.
MIN_LIMIT = 1e-290
# What AIC already charges for one degree of freedom.
AIC_PENALTY = 2


@dataclass(frozen=True)
class Significance:
    """Tests every feature at the level ``alpha``, except those in ``exempt``.

    Attributes
    ----------
    interactions : mapping
        The parents of each interaction, by name. Interactions must satisfy the Benjamini-Hochberg
        condition among ``screened_count`` pairs, and their parents are not tested.
    """

    exempt: tuple[str, ...] = field(default=(), kw_only=True)
    interactions: Mapping[str, tuple[str, ...]] = field(
        default_factory=dict, hash=False, kw_only=True
    )
    screened_count: int = field(default=0, kw_only=True)

    @property
    def requires_improvement(self) -> bool:
        """Whether a feasible subset must also score at least as high as no features."""
        return False

    @property
    def has_design_effects(self) -> bool:
        """Whether the limits allow for correlated rows within groups."""
        return False

    def list_limits(self, alpha: float, features: Sequence[str]) -> list[float]:
        """Return the limit of each of ``features``, which are all those of one subset."""
        interaction_count = sum(name in self.interactions for name in features)
        level = _compute_level(alpha, interaction_count, self.screened_count)
        return [level if name in self.interactions else alpha for name in features]

    def list_exempt(self, features: Iterable[str]) -> set[str]:
        """Return the features that need no test in the subset of ``features``."""
        return set(self.exempt).union(*(self.interactions.get(name, ()) for name in features))


@dataclass(frozen=True, slots=True)
class DesignEffect:
    """The ``factor`` by which grouped rows inflate a test with ``df`` degrees of freedom."""

    factor: float
    df: int

    def adjust_limit(self, limit: float) -> float:
        """Return the limit on a p-value that ignores the groups, for a true level of ``limit``."""
        return max(float(chdtrc(self.df, self.factor * chdtri(self.df, limit))), MIN_LIMIT)


@dataclass(frozen=True)
class FalseDiscoveryControl(Significance):
    """The Benjamini-Hochberg condition among ``candidate_count`` features.

    Attributes
    ----------
    prespecified : tuple of str
        The features that the user chose before the search, which are tested at ``alpha``.
    design_effects : mapping
        By feature, if the rows are grouped and the models have no random intercept for that.
    """

    candidate_count: int
    prespecified: tuple[str, ...] = ()
    design_effects: Mapping[str, DesignEffect] = field(default_factory=dict, hash=False)

    @property
    @override
    def requires_improvement(self) -> bool:
        # On few rows, some columns of noise pass only together, and then score below nothing.
        return not (self.prespecified or self.exempt)

    @property
    @override
    def has_design_effects(self) -> bool:
        return bool(self.design_effects)

    @override
    def list_limits(self, alpha: float, features: Sequence[str]) -> list[float]:
        feature_count = sum(not self.interactions.get(name) for name in features)
        level = _compute_level(alpha, feature_count, self.candidate_count)
        limits = [
            limit if name in self.prespecified or name in self.interactions else level
            for name, limit in zip(features, super().list_limits(alpha, features), strict=True)
        ]
        return [
            effect.adjust_limit(limit) if (effect := self.design_effects.get(name)) else limit
            for name, limit in zip(features, limits, strict=True)
        ]

    def list_size_penalties(self, alpha: float) -> tuple[float, ...]:
        """Return the AIC penalty of a subset of each size from 0, beyond that for its edf.

        With it, the i-th line costs its critical value. Without it the limit would loosen as a
        subset grows while each noise feature costs only 2, so large subsets of noise would win.
        """
        return _list_penalties(alpha, self.candidate_count, self.candidate_count)

    def list_interaction_penalties(self, alpha: float) -> tuple[float, ...]:
        """Return the same penalty for each number of interactions from 0."""
        return _list_penalties(alpha, len(self.interactions), self.screened_count)


def _list_penalties(alpha: float, max_count: int, test_count: int) -> tuple[float, ...]:
    levels = [_compute_level(alpha, size + 1, test_count) for size in range(max_count)]
    penalties = np.maximum(chdtri(1, np.array(levels)) - AIC_PENALTY, 0)
    return (0.0, *np.cumsum(penalties).tolist())


def _compute_level(alpha: float, selected_count: int, test_count: int) -> float:
    # A false discovery rate of 1 is no constraint.
    return alpha if alpha == 1 else alpha * selected_count / max(test_count, selected_count, 1)
