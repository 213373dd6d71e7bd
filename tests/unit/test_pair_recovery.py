"""One seed of each scenario in benchmarks/interaction_recovery.py, through the whole search."""

import pytest
from interaction_recovery import SCENARIOS, measure_run


@pytest.mark.parametrize("name", SCENARIOS)
def test_search_selects_only_the_planted_pair(name):
    expected = {"found": SCENARIOS[name].pair is not None, "false_pair": False}
    assert measure_run(0, SCENARIOS[name], "gaussian") == expected
