import pandas as pd
import pytest
from scipy import stats

from gamr.datasets import make_concurvity


@pytest.mark.parametrize(
    ("expression", "distribution"),
    [
        ("X1", stats.uniform()),
        ("X2", stats.uniform()),
        ("X3", stats.uniform()),
        ("X4 - X2**3 - X3**2", stats.norm(scale=0.05)),
        ("X5 - X3**2", stats.norm(scale=0.05)),
        ("X6 - X2**2 - X4**3", stats.norm(scale=0.05)),
        ("X7 - X1 * X2", stats.norm(scale=0.05)),
        ("Y - 2 * X1**2 - 2 * X5**3 - 2 * sin(X6)", stats.norm(scale=0.5)),
    ],
)
def test_make_concurvity_matches_definition(expression, distribution):
    X, y = make_concurvity(20_000, random_state=0)

    assert stats.kstest(X.join(y).eval(expression), distribution.cdf).pvalue > 0.001


def test_make_concurvity_is_reproducible():
    first, same_seed, other_seed = (
        pd.concat(make_concurvity(random_state=seed), axis=1) for seed in (1, 1, 2)
    )

    assert first.shape == (1000, 8)
    assert first.equals(same_seed)
    assert not first.equals(other_seed)
