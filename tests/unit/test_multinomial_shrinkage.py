"""The significance of a shrunken factor in a multinomial search."""

import pandas as pd
from scipy.stats import chi2_contingency

from gamr import HybridSearch


def search_counts(counts):
    """Search the rows of ``counts``, a table of factor levels by classes, without limits."""
    cells = pd.DataFrame(counts, index=list("uvw"), columns=list("abc")).stack()
    rows = cells.index.repeat(cells).to_frame(index=False, name=["site", "class"])
    search = HybridSearch(keep="site", alpha=1, random_state=0).fit(rows[["site"]], rows["class"])
    assert search.terms_["form"].tolist() == ["shrunken"]
    return search.terms_["p_value"].item()


def test_factor_with_effects_in_several_classes_is_significant():
    counts = [[20, 30, 30], [80, 4, 8], [20, 30, 30]]
    assert chi2_contingency(counts).pvalue < 1e-15
    assert search_counts(counts) < 1e-6


def test_factor_without_effect_is_not_significant():
    counts = [[20, 8, 15], [22, 5, 18], [18, 9, 13]]
    assert search_counts(counts) >= chi2_contingency(counts).pvalue / 2
