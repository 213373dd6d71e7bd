"""Linear regressions on the standardized columns, with which wrapper methods score subsets."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from gamr._utils.text import format_count
from gamr._utils.typing import FloatArray, IndexArray
from gamr.errors import InputError
from gamr.search.space import SearchSpace
from gamr.selection.data import SelectionData
from gamr.selection.design import count_indicators
from gamr.selection.numerics.linear_predictor import LinearPredictor
from gamr.selection.numerics.ranking import argsort_descending
from gamr.selection.result import SelectionResult

# A column is collinear if its residual has at most this fraction of its norm, as in R's lm().
COLLINEARITY_TOLERANCE = 1e-7
# A smaller fraction of the total sum of squares is rounding error, so all exact fits tie.
MIN_RELATIVE_RSS = 1e-24


@dataclass(frozen=True)
class LeastSquaresFit:
    """A least-squares fit with an intercept, as the QR factors of its centered columns."""

    columns: IndexArray
    q: FloatArray
    r: FloatArray
    y: FloatArray

    @classmethod
    def from_columns(cls, data: SelectionData, columns: IndexArray) -> Self:
        """Fit on `columns`, skipping any that is collinear with the preceding ones."""
        x = data.standardized
        basis = np.empty((min(len(columns), len(x) - 1), len(x)))
        retained: list[int] = []
        for column in columns:
            residual, previous = x[:, column] - x[:, column].mean(), basis[: len(retained)]
            for _ in range(2):  # Nearly collinear columns need reorthogonalization.
                residual -= previous @ residual @ previous
            if (norm := np.linalg.norm(residual)) > COLLINEARITY_TOLERANCE * np.sqrt(len(x) - 1):
                basis[len(retained)] = residual / norm
                retained.append(column)
            if len(retained) == len(basis):
                break
        q = basis[: len(retained)].T
        return cls(np.array(retained), q, np.triu(q.T @ x[:, retained]), data.y - data.y.mean())

    @property
    def effects(self) -> FloatArray:
        """The coordinates of the target in the basis `q`."""
        return np.asarray(self.y @ self.q)

    @property
    def inverse_r(self) -> FloatArray:
        """A square root of the inverse Gram matrix."""
        return np.asarray(solve_triangular(self.r, np.eye(len(self.r))))

    @property
    def nested_residuals(self) -> FloatArray:
        """The residuals of the fits on the first column, the first two, and so on."""
        return self.y[:, None] - np.cumsum(self.q * self.effects, axis=1)

    @property
    def nested_rss(self) -> FloatArray:
        """The sums of squares of `nested_residuals`."""
        return np.maximum((self.nested_residuals**2).sum(axis=0), self._min_rss)

    @property
    def nested_press(self) -> FloatArray:
        """The sums of squared leave-one-out errors of the nested fits."""
        complements = 1 - 1 / len(self.y) - np.cumsum(self.q**2, axis=1)
        # A row with leverage 1 has no leave-one-out prediction.
        is_defined = complements > 1e-10
        errors = self.nested_residuals / np.where(is_defined, complements, 1)
        press = np.nan_to_num((np.where(is_defined, errors, np.nan) ** 2).sum(axis=0), nan=np.inf)
        return np.asarray(np.maximum(press, self._min_rss))

    @property
    def bic(self) -> float:
        """The BIC of the fit on all `columns`."""
        return float(compute_bic(self.nested_rss[-1], len(self.y), len(self.columns)))

    @property
    def ranked_columns(self) -> IndexArray:
        """The `columns` in descending order of absolute t-statistic."""
        root = self.inverse_r
        statistics = np.abs(root @ self.effects) / np.linalg.norm(root, axis=1)
        return self.columns[argsort_descending(statistics)]

    @property
    def _min_rss(self) -> float:
        return float(MIN_RELATIVE_RSS * self.y @ self.y)


def compute_bic(rss: FloatArray, row_count: int, feature_count: int) -> FloatArray:
    """Return the BIC, up to a constant, of fits with residual sums of squares `rss`."""
    return np.asarray(row_count * np.log(rss / row_count) + np.log(row_count) * feature_count)


def compute_max_model_size(data: SelectionData) -> int:
    """Return the largest column count that leaves a residual; duplicate rows count once."""
    rows = np.column_stack([data.standardized, data.y])
    return max(1, len({row.tobytes() for row in rows}) - 2)


def check_full_regression(method_name: str, space: SearchSpace) -> None:
    """Raise InputError if the regression on all features of `space` would leave no residual."""
    # One indicator of each factor is collinear with the others and the intercept.
    extra_count = sum(count - 2 for count in count_indicators(space).values())
    _check_row_count(method_name, len(space.candidates) + extra_count, space.n_rows, "row")


def fit_full_regression(method_name: str, data: SelectionData) -> LeastSquaresFit:
    """Fit the regression on all features, which is the start of a backward search."""
    fit = LeastSquaresFit.from_columns(data, np.arange(len(data.layout.columns)))
    distinct_row_count = compute_max_model_size(data) + 2
    _check_row_count(method_name, len(fit.columns), distinct_row_count, "distinct row")
    return fit


def _check_row_count(method_name: str, slope_count: int, row_count: int, unit: str) -> None:
    if slope_count > max(row_count - 2, 1):
        raise InputError(
            f"{method_name} starts from a regression on all features, with {slope_count:,} slopes, "
            f"which {format_count(row_count, unit)} cannot support. "
            "Use two more rows than slopes, or a forward method."
        )


def select_top_by_t_statistic(
    data: SelectionData, columns: IndexArray, max_features: int
) -> SelectionResult:
    """Keep the `columns` of the `max_features` most significant features, and fit the predictor."""
    ranked = LeastSquaresFit.from_columns(data, columns).ranked_columns
    top_columns = ranked[data.layout.mask_leading_features(ranked, max_features)]
    fit = LeastSquaresFit.from_columns(data, top_columns)
    predictor = LinearPredictor.from_standardized(data, fit.columns, fit.inverse_r @ fit.effects)
    return SelectionResult(data.layout.get_feature_names(fit.columns), predictor)
