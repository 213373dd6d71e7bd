"""The HTML report, in a real browser."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from command_line import run_gamr
from playwright.sync_api import sync_playwright

import gamr

MARKUP_NAMES = ["<script>alert(1)</script>", "=1+1", "$x$", "[red]", '"); system("id']
ROW_COUNT = 300


@pytest.fixture(scope="module")
def browser():
    programs = map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])
    if (program := next(filter(None, programs), None)) is None:
        pytest.skip("Chromium is not on the PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def load_page(browser):
    """Load a page offline at a phone's width, and assert that it has no scripts or requests."""
    context = browser.new_context(offline=True, viewport={"width": 375, "height": 700})
    events = []

    def open_page(path):
        page = context.new_page()
        page.on("dialog", events.append)
        page.on("console", events.append)
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or events.append(r))
        page.goto(path.as_uri())
        assert page.locator("script").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        return page

    yield open_page
    context.close()
    assert events == []


@pytest.fixture(scope="module")
def markup_data():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.random((ROW_COUNT, 4)), columns=MARKUP_NAMES[:4])
    X[MARKUP_NAMES[3]] = X[MARKUP_NAMES[0]] ** 2 + rng.normal(0, 0.2, ROW_COUNT)
    X[MARKUP_NAMES[4]] = rng.choice(MARKUP_NAMES, ROW_COUNT)
    y = (
        4 * X[MARKUP_NAMES[0]]
        + 3 * X[MARKUP_NAMES[2]]
        + (X[MARKUP_NAMES[4]] == MARKUP_NAMES[0])
        + rng.normal(0, 0.3, ROW_COUNT)
    )
    return X, y.rename("<b>y</b>")


@pytest.fixture(scope="module")
def select_output(markup_data, tmp_path_factory):
    X, y = markup_data
    output_directory = tmp_path_factory.mktemp("report")
    X.join(y).to_csv(output_directory / "data.csv", index=False)
    options = ["--target", y.name, "--exact", "--k", 5, "--alpha", 0.001]
    process = run_gamr(
        "select", output_directory / "data.csv", *options, "--report", output_directory / "out.html"
    )
    return output_directory, process.stdout


def test_search_page_has_result_header_and_all_sections(select_output, load_page):
    page = load_page(select_output[0] / "out.html")

    header = page.inner_text("header")
    assert f"is {MARKUP_NAMES[0]}, {MARKUP_NAMES[2]} and {MARKUP_NAMES[4]}." in header
    assert "Proven best" in header
    assert page.locator("h2").all_inner_texts() == [
        *("Effects", "Terms", "Why the other features were left out", "Runners-up", "Concurvity"),
        *("Diagnostics", "Residual checks", "Influential rows", "The search", "The model in R"),
        "Running it again",
    ]
    exclusion_rows = page.locator("section", has_text="Each was added").locator("tbody tr")
    insignificant, redundant = exclusion_rows.all_inner_texts()
    assert insignificant.startswith(f"{MARKUP_NAMES[1]}\tnot significant")
    assert redundant.endswith(f"overlaps most with {MARKUP_NAMES[0]}.")
    assert page.pdf().startswith(b"%PDF")


def test_page_record_reproduces_search(select_output, load_page):
    output_directory, stdout = select_output
    (output_directory / "study.yml").write_text(
        load_page(output_directory / "out.html").inner_text("#record")
    )
    assert run_gamr("run", output_directory / "study.yml").stdout == stdout
    assert all(name in stdout for name in MARKUP_NAMES[::2])


def test_page_contains_no_local_path(select_output):
    assert str(select_output[0]) not in (select_output[0] / "out.html").read_text()


@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
@pytest.mark.parametrize(
    ("create_result", "expected"),
    [
        (lambda X, y: gamr.GAMRegressor(k=4).fit(X, y), "Do not read the effects of"),
        (lambda X, y: gamr.GAMClassifier(k=3).fit(X.iloc[:, :2], y > 4), "Gini"),
        (lambda X, y: gamr.GAMClassifier(k=5).fit(X.iloc[:, :2], (y // 3).clip(0, 2)), "multinom"),
        (lambda X, y: gamr.HybridSearch(k=4, max_features=1).fit(X, y > 4), "Brier score"),
        (lambda X, y: gamr.compare(X, y > 4, ["CART", "MRMR", "PCR"]), "PCR failed"),
        (
            lambda X, y: gamr.selection_map(X.iloc[:, :4], y, ["Correlation", "FOSMOD"], 2, 3),
            "best predict",
        ),
    ],
    ids=["model", "two classes", "three classes", "binary search", "comparison", "map"],
)
def test_report_writes_page_for_each_result_type(
    create_result, expected, markup_data, load_page, tmp_path
):
    result = create_result(*markup_data)
    result.report(tmp_path / "out.html")
    page = load_page(tmp_path / "out.html")
    assert expected in page.inner_text("body")
    assert page.locator("img").count() > 1
    assert page.locator("b").count() == 0


def test_notebook_html_escapes_user_text(markup_data):
    X, y = markup_data
    search_parameters = {"k": 4, "grow_k": False, "random_state": 0}
    search = gamr.HybridSearch(**search_parameters).fit(X, y)
    results = [
        *(search.summary(), search.model_.summary(), search.explain(MARKUP_NAMES[3])),
        gamr.omitted_variable_check(search),
        gamr.stability(X, y, n_resamples=2, **search_parameters),
        gamr.concurvity_path(X, y, limits=[0.5], **search_parameters),
        gamr.compare(X, y, ["CART"], random_state=0),
    ]
    for html in (result._repr_html_() for result in results):
        assert "&lt;script&gt;alert(1)" in html
        assert not re.search("<(script|b)>", html)
