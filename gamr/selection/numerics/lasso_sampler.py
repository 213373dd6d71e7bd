"""A reversible-jump sampler for the Bayesian lasso of Park and Casella (2008).

On centered columns of unit norm, an active coefficient is N(0, σ²τ²), each τ² is exponential with
rate λ²/2, λ² is Gamma(2, rate 0.1), and σ² has the density 1/σ². The prior is uniform over model
sizes and over the models of each size, restricted to models of at most ``max_features`` features.
"""

from dataclasses import dataclass
from math import inf, log, sqrt

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from gamr._utils.typing import FloatArray, IndexArray

PRIOR_SHAPE, PRIOR_RATE = 2.0, 0.1
JUMPS_PER_SWEEP = 5
# Keeps the Gram matrix positive definite with duplicate columns or a noise-free target.
RIDGE = 1e-10


def sample_posterior(
    x: FloatArray,
    y: FloatArray,
    feature_indices: IndexArray,
    max_features: int,
    sweeps: int,
    rng: np.random.Generator,
) -> tuple[FloatArray, FloatArray]:
    """Return each column's mean slope and inclusion frequency over the last half of `sweeps`.

    `feature_indices` has the feature of each column of `x`.
    """
    table = np.column_stack([x, y])
    table -= table.mean(axis=0)
    norms = np.linalg.norm(table, axis=0)
    chain = _Chain(table / norms, feature_indices, max_features, rng)
    slopes, inclusion_counts = np.zeros((2, x.shape[1]))
    for sweep in range(sweeps):
        chain.propose_jumps()
        means = chain.run_gibbs_step()
        if sweep >= sweeps // 2:
            active = np.array(chain.state.active, dtype=np.intp)
            slopes[active] += means
            inclusion_counts[active] += 1
    draw_count = sweeps - sweeps // 2
    return slopes / draw_count * norms[-1] / norms[:-1], inclusion_counts / draw_count


@dataclass(slots=True)
class _ChainState:
    """The active columns and their 1/τ², with the coefficients and σ² integrated out.

    `factor` is the upper Cholesky factor of the penalized Gram matrix, with the target last.
    """

    active: list[int]
    precisions: list[float]
    factor: FloatArray
    log_evidence: float


class _Chain:
    def __init__(
        self,
        table: FloatArray,
        feature_indices: IndexArray,
        max_features: int,
        rng: np.random.Generator,
    ) -> None:
        self.gram = table.T @ table + RIDGE * np.eye(table.shape[1])
        self.degrees_of_freedom = len(table) - 1
        self.column_count = table.shape[1] - 1
        self.feature_indices = feature_indices.tolist()
        self.max_features, self.rng = max_features, rng
        self.lambda_squared = PRIOR_SHAPE / PRIOR_RATE
        self.state = self.evaluate_state([], [])

    def evaluate_state(self, active: list[int], precisions: list[float]) -> _ChainState:
        columns = np.array([*active, self.column_count])
        gram = self.gram.take(columns, 0).take(columns, 1)
        gram.ravel()[: -1 : len(columns) + 1] += precisions
        factor, failed = dpotrf(gram.T, overwrite_a=True)
        if failed:
            return _ChainState(active, precisions, factor, -inf)
        *pivots, residual = factor.diagonal().tolist()
        shrinkage = sum(map(log, precisions)) / 2 - sum(map(log, pivots))
        log_evidence = shrinkage - self.degrees_of_freedom * log(residual)
        return _ChainState(active, precisions, factor, log_evidence)

    def propose_jumps(self) -> None:
        """Propose birth and death moves.

        A new column's τ² is drawn from its prior, and the proposal probability cancels the model
        prior, so the acceptance ratio is the ratio of the evidences.
        """
        uniforms = self.rng.random((JUMPS_PER_SWEEP, 2)).tolist()
        exponentials = self.rng.standard_exponential((JUMPS_PER_SWEEP, 2)).tolist()
        for (move_draw, index_draw), (scale, slack) in zip(uniforms, exponentials, strict=True):
            active, precisions = self.state.active.copy(), self.state.precisions.copy()
            if move_draw < 0.5 and len(active) < self.column_count:
                added = int(index_draw * (self.column_count - len(active)))
                for column in sorted(active):
                    added += column <= added
                active.append(added)
                if len({self.feature_indices[column] for column in active}) > self.max_features:
                    continue
                precisions.append(self.lambda_squared / (2 * scale))
            elif move_draw >= 0.5 and active:
                removed = int(index_draw * len(active))
                del active[removed], precisions[removed]
            else:
                continue
            proposal = self.evaluate_state(active, precisions)
            if proposal.log_evidence + slack > self.state.log_evidence:
                self.state = proposal

    def run_gibbs_step(self) -> FloatArray:
        """Draw σ², the coefficients, their τ² and λ²; return the coefficients' conditional mean."""
        rng, active, factor = self.rng, self.state.active, self.state.factor
        means, variance_sum = np.empty(0), 0.0
        if active:
            sigma = factor[-1, -1] / sqrt(rng.chisquare(self.degrees_of_freedom))
            root, projected = factor[:-1, :-1], factor[:-1, -1]
            means = dtrtrs(root, projected)[0]
            coefficients = dtrtrs(root, projected + sigma * rng.standard_normal(len(active)))[0]
            precision_means = sqrt(self.lambda_squared) * sigma / np.abs(coefficients)
            precisions = np.maximum(rng.wald(precision_means, self.lambda_squared), RIDGE)
            self.state = self.evaluate_state(active, precisions.tolist())
            variance_sum = (1 / precisions).sum()
        rate = PRIOR_RATE + variance_sum / 2
        self.lambda_squared = rng.gamma(PRIOR_SHAPE + len(active)) / rate
        return means
