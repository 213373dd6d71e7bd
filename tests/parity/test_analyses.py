"""The applied analyses of the reference data, against the output of plain mgcv."""

import pytest
from reference_analyses import ANALYSES, check_analysis

# Takes most of a minute, so only benchmarks/reference_analyses.py runs it.
SLOW_ANALYSIS = "Chicago: distributed"


@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
@pytest.mark.parametrize("heading", [heading for heading in ANALYSES if heading != SLOW_ANALYSIS])
def test_analysis_matches_reference(shared, heading):
    check_analysis(shared, heading)
