"""The paper's main finding, on its simulated data."""

import pandas as pd

from gamr import compare
from gamr.selection import MRMR, HSICLasso

UNCONSTRAINED_METHODS = ["FullModel", "Stepwise", "DoublePenalty", "ShrinkageSmooth", "Cosso"]


def test_only_hybrid_search_recovers_true_features_without_concurvity(shared):
    train, test = (pd.read_csv(shared / f"data/simulated_{name}.csv") for name in ("train", "test"))
    filters = {
        "pearson": MRMR(criterion="pearson", max_features=3),
        "hsic": MRMR(max_features=3),
        "lasso": HSICLasso(max_features=3),
    }
    methods = filters | {name: name for name in ["HybridSearch", *UNCONSTRAINED_METHODS]}
    y, y_test = train.pop("Y"), test.pop("Y")

    table = compare(train, y, methods, test=(test, y_test), random_state=0).table
    table = table.set_index("method")

    search = table.loc["HybridSearch"]
    assert search["selected"] == ("X1", "X5", "X6")
    assert search["n_violators"] == search["n_violators_observed"] == 0
    assert round(search["test_score"], 2) == 0.85
    assert all(len(s) == 3 and "X6" not in s for s in table.loc[list(filters), "selected"])
    assert list(table.loc[["pearson", "lasso"], "test_score"].round(3)) == [0.479, 0.768]
    assert list(table.loc["lasso", ["n_violators", "n_violators_observed"]]) == [2, 0]
    assert (table.loc[UNCONSTRAINED_METHODS, "n_violators"] > 0).all()
