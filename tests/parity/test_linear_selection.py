"""The map's filters, wrappers, factor and unsupervised methods, against R and naive code."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from gamr import InputError, selection
from gamr.selection.methods.filters import compute_information_gains
from gamr.selection.methods.relief import compute_relief_scores
from gamr.selection.methods.unsupervised import compute_laplacian_scores

BACKWARD = ["BackwardAIC", "BackwardLOOCV", "GETS"]
WRAPPERS = [*BACKWARD, "ForwardAIC", "ForwardLOOCV", "SequentialReplacement", "Genetic"]
SUPERVISED = [*WRAPPERS, "Correlation", "RReliefF", "InformationGain", "PCR", "PLSR"]
ALL = [*SUPERVISED, "LaplacianScore", "FOSMOD"]

parametrize_seeds = pytest.mark.parametrize("seed", range(3))


@pytest.fixture(scope="module")
def fred(shared):
    table = pd.read_csv(shared / "data" / "fred_md_transformed.csv", index_col="date")
    return table.loc[:, ~table.columns.str.startswith("lead_")], table["lead_INDPRO"]


@pytest.fixture(scope="module")
def published(shared):
    table = pd.read_csv(shared / "reference" / "tidyfit_selections.csv")
    return table.groupby("algorithm")["feature"].agg(set)


def make_bootstrap_data(seed, n=90, p=14):
    """Return standardized, correlated columns with decaying effects and duplicate rows."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 3)) @ rng.normal(size=(3, p))
    y = x @ rng.permutation(0.7 ** np.arange(p)) + rng.normal(size=n)
    rows = rng.integers(n, size=n)
    return stats.zscore(x[rows], ddof=1), y[rows]


def fit_method(name, x, y, k=None, **parameters):
    X = x if isinstance(x, pd.DataFrame) else pd.DataFrame(x).rename(columns=str)
    return getattr(selection, name)(max_features=k, random_state=0, **parameters).fit(X, y)


def rank_columns(*args, **parameters):
    return [int(name) for name in fit_method(*args, **parameters).ranked_]


def build_design(x, columns):
    return np.column_stack([np.ones(len(x)), x[:, list(columns)]])


def fit_ols(x, y, columns):
    """Return the slopes, their covariance and the residual sum of squares."""
    design = build_design(x, columns)
    b = np.linalg.lstsq(design, y)[0]
    rss = ((y - design @ b) ** 2).sum()
    return b[1:], np.linalg.pinv(design.T @ design)[1:, 1:] * rss / (len(y) - len(b)), rss


def compute_t_values(x, y, columns):
    b, covariance, _ = fit_ols(x, y, columns)
    return dict(zip(columns, np.abs(b) / np.sqrt(covariance.diagonal()), strict=True))


def select_top_columns(x, y, columns, k):
    t = compute_t_values(x, y, columns)
    return sorted(t, key=t.get, reverse=True)[:k]


def compute_criterion(x, y, columns, penalty=None):
    """Return the BIC, or the criterion with `penalty` per feature."""
    n = len(y)
    return n * np.log(fit_ols(x, y, columns)[2] / n) + (penalty or np.log(n)) * len(columns)


def compute_press(x, y, columns):
    design, others = build_design(x, columns), ~np.eye(len(y), dtype=bool)
    b = [np.linalg.lstsq(design[rows], y[rows])[0] for rows in others]
    return ((y - (design * b).sum(axis=1)) ** 2).sum()


def compute_forward_path(x, y, steps):
    path = [[]]
    for _ in range(steps):
        larger = ([*path[-1], j] for j in range(x.shape[1]) if j not in path[-1])
        path.append(min(larger, key=lambda columns: fit_ols(x, y, columns)[2]))
    return path[1:]


def compute_backward_path(x, y, _):
    path = [tuple(range(x.shape[1]))]
    while len(path[0]) > 1:
        smaller = combinations(path[0], len(path[0]) - 1)
        path.insert(0, min(smaller, key=lambda columns: fit_ols(x, y, columns)[2]))
    return path


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [
        ("Correlation", "Correlation"),
        ("RReliefF", "RReliefF"),
        ("InformationGain", "Information Gain"),
        ("BackwardAIC", "Backward Elimination"),
    ],
)
def test_selection_matches_published_set(fred, published, name, algorithm):
    assert set(fit_method(name, *fred).selected_) == published[algorithm]


def test_forward_aic_first_nine_steps_match_published_set(fred, published):
    nine, ten = (set(fit_method("ForwardAIC", *fred, k).selected_) for k in (9, 10))
    assert nine == published["Forward Selection"]
    assert len(ten) == 10
    assert nine < ten


@pytest.mark.parametrize("name", ALL)
def test_selection_is_reproducible_with_seed(fred, name):
    first, second = (fit_method(name, *fred).ranked_ for _ in range(2))
    assert first == second
    assert 1 <= len(first) <= 10


@parametrize_seeds
@pytest.mark.parametrize(
    ("direction", "compute_path"),
    [("Forward", compute_forward_path), ("Backward", compute_backward_path)],
)
def test_stepwise_paths_match_naive_refitting(seed, direction, compute_path):
    x, y = make_bootstrap_data(seed)
    path = compute_path(x, y, x.shape[1])
    by_press = min(path, key=lambda columns: compute_press(x, y, columns))
    for k in (3, 14):
        by_aic = min(path[:k], key=lambda columns: compute_criterion(x, y, columns, 2))
        assert rank_columns(f"{direction}AIC", x, y, k) == select_top_columns(x, y, by_aic, k)
        assert set(rank_columns(f"{direction}LOOCV", x, y, k)) == set(
            select_top_columns(x, y, by_press, k)
        )


@parametrize_seeds
def test_forward_path_is_correct_on_wide_collinear_data(seed):
    x, y = make_bootstrap_data(seed, n=40, p=60)
    x[:, 2], x[:, 4] = x[:, 0] + x[:, 1], x[:, 3]
    expected = compute_criterion(x, y, compute_forward_path(x, y, 8)[-1])
    assert compute_criterion(x, y, rank_columns("ForwardAIC", x, y, 8)) == pytest.approx(expected)


def test_sequential_replacement_matches_plain_leaps(fred, rscript, shared):
    code = """
        d <- read.csv(commandArgs(TRUE), check.names = FALSE)
        s <- summary(leaps::regsubsets(scale(d[2:135]), d$lead_INDPRO, nvmax = 10, method = "seq"))
        cat(names(which(s$which[which.min(s$bic), -1])), sep = "\n")"""
    expected = rscript(code, shared / "data" / "fred_md_transformed.csv").splitlines()
    assert fit_method("SequentialReplacement", *fred).selected_ == expected


def follow_naive_gets_path(x, y, first):
    columns, protected, least_significant = list(range(x.shape[1])), set(), first
    b, covariance, _ = fit_ols(x, y, columns)
    while True:
        deleted = [j for j in range(len(b)) if j == least_significant or j not in columns]
        wald = b[deleted] @ np.linalg.solve(covariance[np.ix_(deleted, deleted)], b[deleted])
        if stats.chi2.sf(wald, len(deleted)) < 0.001:
            protected.add(least_significant)
        else:
            columns.remove(least_significant)
        t = {j: t for j, t in compute_t_values(x, y, columns).items() if j not in protected}
        least_significant = min(t, key=t.get, default=None)
        if not t or 2 * stats.t.sf(t[least_significant], len(y) - len(columns) - 1) < 0.001:
            return columns


@pytest.mark.parametrize("seed", range(6))
def test_gets_matches_naive_refitting(seed):
    x, y = make_bootstrap_data(seed, p=25)
    terminal_models = [
        follow_naive_gets_path(x, y, first)
        for first in select_top_columns(x, y, range(25), 25)[-10:]
    ]
    best = min(terminal_models, key=lambda columns: compute_criterion(x, y, columns))
    assert rank_columns("GETS", x, y, 25) == select_top_columns(x, y, best, 25)


@parametrize_seeds
def test_genetic_matches_exhaustive_search(seed):
    x, y = make_bootstrap_data(seed)
    subsets = [*combinations(range(14), 3), *combinations(range(14), 4)]
    best = min(subsets, key=lambda columns: compute_criterion(x, y, columns))
    assert set(rank_columns("Genetic", x, y, 4, population=100)) == set(best)


def test_genetic_recovers_support_in_large_search_space():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 100))
    y = x[:, 10:90:10].sum(axis=1) + rng.normal(size=200)
    assert sorted(rank_columns("Genetic", x, y, 8)) == list(range(10, 90, 10))


@pytest.mark.parametrize("name", ["PCR", "PLSR"])
@pytest.mark.parametrize(("n", "p", "k"), [(90, 14, 5), (40, 60, 10), (90, 14, 14)])
def test_jackknife_matches_pls(rscript, tmp_path, name, n, p, k):
    x, y = make_bootstrap_data(0, n, p)
    np.savetxt(tmp_path / "table", np.column_stack([y, x]))
    code = f"""
        library(pls)
        d <- read.table(commandArgs(TRUE))
        m <- {name.lower()}(V1 ~ ., {k}, data = d, validation = "LOO", jackknife = TRUE)
        cat(sprintf("%.17g", c(jack.test(m)$tvalues, fitted(m)[, , {k}])))"""
    t, fitted = np.split(np.array(rscript(code, tmp_path / "table").split(), dtype=float), [p])

    method = fit_method(name, x, y, k)

    assert_allclose(method._compute_jackknife(x, y, k)[1], t, rtol=1e-7)
    assert method.ranked_ == [str(j) for j in np.argsort(-np.abs(t))[:k]]
    assert_allclose(method.predict(pd.DataFrame(x).rename(columns=str)), fitted, atol=1e-9)


@parametrize_seeds
def test_relief_scores_match_definition(seed):
    x, y = make_bootstrap_data(seed, n=50, p=6)
    table = np.column_stack([x, y])
    d = np.interp(np.abs(table[:, None] - table) / np.ptp(table, axis=0), [0.04, 0.1], [0, 1])
    pairs = []
    for i in range(50):
        others = sorted(set(range(50)) - {i}, key=lambda j, i=i: (d[i, j, :-1].sum().round(9), j))
        pairs += list(d[i, others[:10]])
    dx, dy = np.hsplit(np.array(pairs), [6])
    expected = (dx * dy).mean(axis=0) / dy.mean() - (dx * (1 - dy)).mean(axis=0) / (1 - dy).mean()
    assert_allclose(compute_relief_scores(x, y), expected, atol=1e-12)


@pytest.mark.parametrize("n_classes", [2, 10])
def test_information_gain_matches_best_split(n_classes):
    x, y = make_bootstrap_data(0, p=3)
    x[0] = 1e9  # Single precision would merge all the other rows.
    x = stats.zscore(x)
    y = y + np.linspace(0, 1e-6, len(y)) if n_classes == 10 else 1.0 * (y > np.quantile(y, 0.95))
    classes = pd.qcut(y, 10, labels=False) if n_classes == 10 else y.astype(int)

    def compute_weighted_entropy(rows):
        return rows.mean() * stats.entropy(np.bincount(classes[rows]), base=2)

    losses = [
        min(
            compute_weighted_entropy(c <= v) + compute_weighted_entropy(c > v)
            for v in np.unique(c)[:-1]
        )
        for c in x.T
    ]
    assert_allclose(
        compute_information_gains(x, y), compute_weighted_entropy(np.isfinite(y)) - losses
    )


@parametrize_seeds
def test_laplacian_scores_match_definition(seed):
    x, _ = make_bootstrap_data(seed, n=300, p=5)
    squares = ((x[:, None] - x) ** 2).sum(axis=2)
    np.fill_diagonal(squares, np.inf)
    is_near = squares <= np.sort(squares)[:, [29]]
    edges = is_near | is_near.T
    weights = edges * np.exp(-squares / np.median(squares[edges & (squares > 0)]))
    degrees = np.diag(weights.sum(axis=1))
    f = x - (degrees @ x).sum(axis=0) / degrees.sum()
    expected = np.diag(f.T @ (degrees - weights) @ f) / np.diag(f.T @ degrees @ f)
    assert_allclose(compute_laplacian_scores(x), expected)
    assert rank_columns("LaplacianScore", x, x[:, 0], 3) == list(np.argsort(expected)[:3])


@parametrize_seeds
def test_fosmod_matches_naive_greedy_selection(seed):
    x, y = make_bootstrap_data(seed)
    chosen = []
    for _ in range(6):
        losses = {j: sum(fit_ols(x, c, [*chosen, j])[2] for c in x.T) for j in range(14)}
        chosen.append(min(losses, key=losses.get))
    assert rank_columns("FOSMOD", x, y, 6) == chosen


@pytest.mark.parametrize("name", WRAPPERS)
def test_wrapper_predicts_by_least_squares_on_mixed_columns(name):
    x, y = make_bootstrap_data(0, p=5)
    x[:, 3], x[:, 4] = x[:, 0] - x[:, 1], x[:, 0] > 0
    X = pd.DataFrame(x).rename(columns=str)
    X["1"] += 1e6
    X["2"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(1000 * X["2"], "D")
    X["4"] = X["4"].map({0: "no", 1: "yes"})
    y = y + 5 * x[:, 4] + 3 * x[:, 2]

    method = fit_method(name, X, y)

    design = build_design(x, map(int, method.selected_))
    assert {"2", "4"} <= set(method.selected_)
    assert np.linalg.matrix_rank(design) == design.shape[1]
    assert_allclose(method.predict(X), design @ np.linalg.lstsq(design, y)[0], atol=1e-6)


@pytest.mark.parametrize("name", ["ForwardAIC", "BackwardLOOCV", "SequentialReplacement", "GETS"])
def test_wrapper_adds_no_feature_to_exact_fit(name):
    x, _ = make_bootstrap_data(0)
    assert rank_columns(name, x, 2 * x[:, 7] - x[:, 3]) == [7, 3]


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::gamr.errors.RWarning")
@pytest.mark.parametrize("name", ALL)
@pytest.mark.parametrize(("n", "p"), [(12, 30), (40, 2), (5, 2)])
def test_method_accepts_or_rejects_extreme_shapes(name, n, p):
    x, y = make_bootstrap_data(1, n, p)
    if name in BACKWARD and p > n:
        with pytest.raises(InputError, match="two more rows than slopes"):
            fit_method(name, x, y)
    else:
        assert 1 <= len(rank_columns(name, x, y)) <= min(p, 10)


@pytest.mark.parametrize("name", BACKWARD)
def test_backward_method_rejects_too_few_distinct_rows(name):
    with pytest.raises(InputError, match="distinct rows cannot support"):
        fit_method(name, *make_bootstrap_data(0, n=40, p=35))


@pytest.mark.parametrize("name", ["RReliefF", "LaplacianScore"])
def test_pairwise_method_rejects_too_many_rows(name):
    with pytest.raises(InputError, match="20,000 at most"):
        fit_method(name, *make_bootstrap_data(0, n=20_001, p=2))
