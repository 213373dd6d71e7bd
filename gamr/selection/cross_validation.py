"""Cross-validation: fold creation, held-out loss and hyperparameter choice."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from gamr._utils.parameters import Choice
from gamr._utils.text import format_count
from gamr._utils.typing import FloatArray
from gamr._utils.validation import check_integer
from gamr.data.splitting import Split, apply_splitter, is_splitter
from gamr.errors import InputError
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.space import SearchSpace

RULE_CONSTRAINT = Choice(("min", "one_se"))


def create_folds(space: SearchSpace, cv: Any, seed: int) -> list[Split]:
    """Split the rows of `space` with the splitter `cv`, or into `cv` shuffled folds.

    Shuffled folds keep groups whole, and are stratified if the target is binary.
    """
    rows, is_binary = space.data, space.family.is_binary
    if is_splitter(cv):
        return apply_splitter(cv, rows)
    fold_count = check_integer("cv", cv, 2)
    limits = [("the data", rows.n_rows, "row")]
    if is_binary:
        limits.append(("the minority class", int(np.bincount(rows.y.astype(int)).min()), "row"))
    if rows.groups is None:
        splitter = StratifiedKFold if is_binary else KFold
    else:
        limits.append(("the data", len(np.unique(rows.groups)), "group"))
        splitter = StratifiedGroupKFold if is_binary else GroupKFold
    for source, count, unit in limits:
        if count < fold_count:
            raise InputError(
                f"cv={cv} needs a {unit} for each fold, but {source} has "
                f"{format_count(count, unit)}. Use fewer folds or more {unit}s."
            )
    return apply_splitter(splitter(fold_count, shuffle=True, random_state=seed), rows)


def compute_mean_deviance(
    test: EncodedDataset, predictions: FloatArray, theta: FloatArray | None = None
) -> float:
    """Return the deviance per row of `predictions`; `theta` is the family's fitted parameter."""
    return test.family.compute_deviance(test.response, predictions, theta) / test.n_rows


def select_best_index(losses: ArrayLike, rule: str = "min") -> int:
    """Return the index of the best hyperparameter value.

    `losses` has one row per fold and one column per value, in ascending order of complexity.
    `rule` is "min" for the lowest mean loss, or "one_se" for the first value within one standard
    error of it.
    """
    table = np.asarray(losses, dtype=np.float64)
    means = np.nan_to_num(table.mean(axis=0), nan=np.inf, posinf=np.inf)
    best = int(means.argmin())
    if rule == "min" or len(table) == 1 or np.isinf(means[best]):
        return best
    standard_error = table[:, best].std(ddof=1) / np.sqrt(len(table))
    return int(np.argmax(means <= means[best] + standard_error))
