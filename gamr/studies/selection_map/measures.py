"""Measures of a selection: out-of-bag error, diversity and stability."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import entropy

from gamr._r import Factor
from gamr._utils.typing import FloatArray, IndexArray
from gamr.data.columns import EncodedValues
from gamr.search.encoded_dataset import EncodedDataset


def compute_feature_correlation(data: EncodedDataset, rows: IndexArray) -> FloatArray:
    """Return the correlation matrix of the candidates on ``rows``.

    A constant column has correlation 0 with all others. A column with more than two categories
    is target-encoded.
    """
    y = data.y[rows]
    columns = np.column_stack([_to_numeric(values[rows], y) for values in data.values.values()])
    columns -= columns[0]  # Makes a constant column exactly zero.
    columns -= columns.mean(axis=0)
    norms = np.linalg.norm(columns, axis=0)
    columns /= np.where(norms > 0, norms, 1)
    correlation: FloatArray = columns.T @ columns
    np.fill_diagonal(correlation, 1)
    return correlation


def _to_numeric(values: EncodedValues, y: FloatArray) -> FloatArray:
    if not isinstance(values, Factor):
        return values
    if len(values.levels) <= 2:
        return values.codes.astype(np.float64)
    level_means = np.bincount(values.codes, y) / np.bincount(values.codes).clip(1)
    return np.asarray(level_means[values.codes])


class PrincipalComponents:
    """The principal components of ``correlation``, each scaled to unit variance."""

    def __init__(self, correlation: FloatArray) -> None:
        variances, directions = np.linalg.eigh(correlation)
        is_nonzero = variances > variances[-1] * len(variances) * np.finfo(float).eps
        self._loadings = directions[:, is_nonzero] / np.sqrt(variances[is_nonzero])

    def compute_diversity(self, feature_indices: Sequence[int]) -> float:
        """Return the effective fraction of the components on which ``feature_indices`` load."""
        weights = np.abs(self._loadings[list(feature_indices)].sum(axis=0))
        return float(np.exp(entropy(weights))) / len(self._loadings) if weights.any() else np.nan


def compute_out_of_bag_error(
    data: EncodedDataset, feature_indices: Sequence[int], in_bag: IndexArray, out_of_bag: IndexArray
) -> float:
    """Return the mean squared error on rows ``out_of_bag`` of least squares on rows ``in_bag``."""
    columns = list(data.values.values())
    blocks = [_build_centered_block(columns[index], in_bag) for index in feature_indices]
    design = np.column_stack([np.empty((data.n_rows, 0)), *blocks])
    intercept = data.y[in_bag].mean()
    coefficients = np.linalg.lstsq(design[in_bag], data.y[in_bag] - intercept)[0]
    predictions = intercept + design[out_of_bag] @ coefficients
    if data.family.is_binary:
        predictions = predictions.clip(0, 1)
    return float(np.mean((data.y[out_of_bag] - predictions) ** 2))


def _build_centered_block(values: EncodedValues, in_bag: IndexArray) -> FloatArray:
    """Return a feature's design columns. A category without in-bag rows has the mean effect."""
    if isinstance(values, Factor):
        indicators = values.codes[:, None] == np.unique(values.codes[in_bag])
        centered = (indicators - indicators[in_bag].mean(axis=0)) * indicators.any(axis=1)[:, None]
        return np.asarray(centered[:, 1:])
    shifted = values - values[in_bag[0]]
    return np.asarray((shifted - shifted[in_bag].mean()) / (shifted[in_bag].std() or 1))


def compute_stability_score(counts: IndexArray, selection_count: int, feature_count: int) -> float:
    """Return the stability measure of Nogueira, Sechidis and Brown.

    ``counts`` is the number of selections that contain each feature. The measure is 1 if all
    selections are equal, and has expectation 0 for random selections of any size.
    """
    if selection_count < 2 or not 0 < counts.sum() < selection_count * feature_count:
        return np.nan
    frequencies = counts / selection_count
    mean_size = frequencies.sum()
    variance = selection_count / (selection_count - 1) * np.sum(frequencies * (1 - frequencies))
    return float(1 - variance / (mean_size * (1 - mean_size / feature_count)))
