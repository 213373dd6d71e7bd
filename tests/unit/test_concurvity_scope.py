"""``concurvity_scope``, and the note on candidates that the base terms exclude."""

import json
from itertools import chain, combinations

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import gamr
from gamr.cli.main import main
from gamr.search.context import SearchContext

BASE = "s(lon, lat, k = 10)"
ADVICE = 'concurvity_scope="candidates"'
SETTINGS = {"base": BASE, "k": 4, "grow_k": False, "random_state": 0}


@pytest.fixture(scope="module")
def spatial_data():
    """Every candidate follows the coordinates, and ``proxy`` is nearly ``depth``."""
    rng = np.random.default_rng(0)
    lon, lat, *noise = rng.normal(size=(7, 250))
    X = pd.DataFrame({"lon": lon, "lat": lat, "depth": lon + noise[0] / 2})
    X = X.assign(heat=lat + noise[1] / 2, proxy=X["depth"] + noise[2] / 4)
    return X, (2 * X["depth"] + X["heat"] + noise[3] / 2).rename("y")


@pytest.fixture(scope="module")
def search(spatial_data):
    return gamr.HybridSearch(concurvity_scope="candidates", **SETTINGS).fit(*spatial_data)


@pytest.mark.parametrize("measure", ["worst", "observed"])
def test_failure_names_scope_if_base_excludes_every_candidate(spatial_data, measure):
    with pytest.warns(gamr.GamrWarning, match=f"Every candidate .* depth.*{ADVICE}"):
        search = gamr.HybridSearch(measure=measure, **SETTINGS).fit(*spatial_data)
    assert search.result_.base_overlap.excludes_all
    assert str(search.summary()).count(ADVICE) == 1


def test_summary_names_scope_only_if_excluded_candidate_matters(spatial_data):
    X, y = spatial_data
    free, noise = np.random.default_rng(1).normal(size=(2, len(y)))
    X = X.assign(free=free)
    search = gamr.HybridSearch(**SETTINGS).fit(X, y + free)
    assert search.selected_ == ["free"]
    assert search.result_.base_overlap.features[0] == "depth"
    assert ADVICE in str(search.summary())
    assert gamr.HybridSearch(**SETTINGS).fit(X, free + noise).result_.base_overlap is None


def test_error_for_kept_feature_names_scope(spatial_data):
    with pytest.raises(gamr.InputError, match=ADVICE):
        gamr.HybridSearch(keep="depth", **SETTINGS).fit(*spatial_data)


def test_both_concurvities_match_plain_mgcv(spatial_data, rscript, tmp_path):
    X, y = spatial_data
    X.assign(y=y).to_csv(tmp_path / "data.csv")
    output = rscript(
        """
        library(mgcv)
        d <- read.csv(commandArgs(TRUE))
        model <- gam(y ~ s(lon, lat, k = 10) + s(depth, k = 4) + s(heat, k = 4), data = d)
        bases <- lapply(model$smooth, function(s) model.matrix(model)[, s$first.para:s$last.para])
        for (pair in list(2:3, 3:2, 2:1, c(3, 1))) {
          cat(cancor(bases[[pair[1]]], bases[[pair[2]]])$cor[1]^2, "")
        }""",
        tmp_path / "data.csv",
    )
    search = gamr.HybridSearch(rule="paper", concurvity_scope="candidates", **SETTINGS).fit(X, y)
    terms = search.terms_.dropna(subset="feature")
    assert list(terms["feature"]) == ["depth", "heat"]
    actual = [*terms["concurvity"], *terms["base_concurvity"]]
    assert actual == pytest.approx(list(map(float, output.split())), rel=1e-5)


@pytest.mark.parametrize(
    ("rule", "measure"), [("paper", "worst"), ("adaptive", "worst"), ("paper", "estimate")]
)
def test_exact_search_matches_brute_force(spatial_data, rule, measure):
    X, y = spatial_data
    X = X.assign(longitude=2 * X["lon"])
    search = gamr.ExactSearch(rule=rule, measure=measure, concurvity_scope="candidates", **SETTINGS)
    result = search.fit(X, y).result_
    subsets = chain.from_iterable(combinations(range(4), size) for size in range(1, 5))
    evaluations = SearchContext(result.space, result.config).evaluate_subsets(subsets)
    best = result.constraints.sort_feasible(evaluations)[0]
    assert search.proven_
    assert tuple(search.selected_) == best.features == ("depth", "heat")


def test_explanation_summary_and_report_use_scope(search, tmp_path):
    explanation = search.explain("proxy")
    assert explanation.cause == "redundant"
    assert "beside depth alone" in explanation.sentence
    assert "base-concurvity" in str(search.summary())
    search.report(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Base concurvity" in html
    assert "It overlaps most with depth." in html


def test_checkpoint_restores_base_concurvity(spatial_data, search, tmp_path):
    settings = SETTINGS | {"concurvity_scope": "candidates", "checkpoint": tmp_path / "job"}
    for _ in range(2):
        resumed = gamr.HybridSearch(**settings).fit(*spatial_data)
    pd.testing.assert_frame_equal(resumed.terms_, search.terms_)


def test_studies_accept_scope(spatial_data):
    settings = SETTINGS | {"concurvity_scope": "candidates"}
    path = gamr.concurvity_path(*spatial_data, limits=[0.5], holdout=None, **settings)
    resamples = gamr.stability(*spatial_data, n_resamples=2, **settings).resamples
    assert {*path.table["selected"], *resamples["selected"]} == {("depth", "heat")}


def test_study_file_sets_scope(spatial_data, tmp_path):
    X, y = spatial_data
    X.assign(y=y).to_csv(tmp_path / "data.csv", index=False)
    study = f"command: select\ndata: data.csv\ntarget: y\nbase: {BASE}\n"
    outputs = {}
    for scope in ("all", "candidates"):
        (tmp_path / "study.yml").write_text(f"{study}concurvity_scope: {scope}", encoding="utf-8")
        result = CliRunner().invoke(main, ["run", str(tmp_path / "study.yml"), "--json"])
        outputs[scope] = json.loads(result.stdout)
    assert outputs["all"]["base_overlap"]["excludes_all"]
    assert outputs["candidates"]["selected"] == ["depth", "heat"]
    assert outputs["candidates"]["terms"][-1]["base_concurvity"] > 0.5


def test_unknown_scope_is_rejected(spatial_data):
    with pytest.raises(gamr.InputError, match=r"concurvity_scope.*candidates"):
        gamr.HybridSearch(concurvity_scope="base").fit(*spatial_data)
