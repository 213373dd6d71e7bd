"""Checkpoint digests. The expected values were computed with release f6e5949."""

import numpy as np
import pandas as pd
from sklearn.feature_selection import SelectKBest, f_regression

from gamr import OutOfTime
from gamr._execution.hashing import compute_digest
from gamr._r import Factor
from gamr.data.dataset import validate_dataset


def test_digest_of_dataset_is_stable():
    X = pd.DataFrame({"x": [1.0, None, 3.0, 4.0], "c": list("abab")})
    dataset = validate_dataset(X, [1, 2, 3, 5], [1, 1, 2, 0], [0, 1, 2, 3], "drop", list("gghh"))

    assert compute_digest(dataset).startswith("6ff6d514c952bed9")


def test_digest_of_factor_is_stable():
    factor = Factor(np.int32([0, 1, -1]), ("a", "b"), True)

    assert compute_digest(factor).startswith("bbbe2dd1f8c687b1")


def test_digest_of_times_and_strings_is_stable():
    texts = ["2020-01-01 00:00:00.0", "2020-06-01 10:00:00.5", "2021-01-01 00:00:00.0"]
    times = pd.Series(pd.to_datetime(texts))
    columns = {"t": times.dt.tz_localize("UTC"), "d": times - times[0], "s": ["a", None, "ß"]}

    assert compute_digest(pd.DataFrame(columns)).startswith("b2dd6a2098bf080f")


def test_digest_of_parameters_is_stable():
    values = OutOfTime(0.3), SelectKBest(f_regression, k=1), {"a": None, "b": (1, 2.5)}

    assert compute_digest(*values).startswith("b81213d41db2051a")
