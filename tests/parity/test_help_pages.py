"""The first model on each of several of mgcv's help pages, run from the installed package."""

import pandas as pd
import pytest
from plain_mgcv import REPORT, assert_same_fit, read_reports

from gamr import GAMClassifier, GAMRegressor

PAGES = [
    *("gam", "s", "te", "t2", "gam.selection", "predict.gam", "summary.gam", "concurvity"),
    *("random.effects", "smooth.construct.ps.smooth.spec", "Beta", "scat", "multinom"),
]
# Each page's code runs until it has fitted a model. Its data and arguments go to files.
RUN_PAGES = """
    directory <- commandArgs(TRUE)[1]
    help <- tools::Rd_db("mgcv")
    pdf(NULL)
    for (page in commandArgs(TRUE)[-1]) {
      script <- tempfile()
      tools::Rd2ex(help[[paste0(page, ".Rd")]], script, commentDonttest = FALSE)
      # mgcv is attached already, and no first model needs the MASS that some pages ask for.
      scope <- list2env(list(library = function(...) NULL))
      set.seed(1)
      for (step in parse(script)) {
        m <- eval(step, scope)
        if (inherits(m, "gam")) break
      }
      raw <- get_all_vars(m$pred.formula, eval(m$call$data, scope) %||% scope)
      report(page, m, raw)
      formulas <- if (is.list(m$formula)) m$formula else list(m$formula)
      sides <- vapply(formulas, function(f) deparse1(f[[length(f)]]), "")
      family <- sub("[(].*", "", m$family$family)
      link <- c(m$family$link, "logit")[1]  # multinom names none.
      method <- if (m$method %in% c("GCV", "UBRE")) "GCV.Cp" else m$method
      select <- isTRUE(m$call$select)
      writeLines(c(family, link, method, select, sides), file.path(directory, page))
      format_column <- function(x) {
        if (is.factor(x)) sprintf("level%04d", as.integer(x)) else sprintf("%.17g", x)
      }
      table <- lapply(c(m$model[1], raw), format_column)
      write.csv(table, file.path(directory, paste0(page, ".csv")), row.names = FALSE)
    }
"""
FAMILY_NAMES = {"Beta regression": "betar", "Scaled t": "scat"}


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("help")


@pytest.fixture(scope="module")
def reference(directory, rscript):
    return read_reports(rscript(REPORT + RUN_PAGES, directory, *PAGES))


@pytest.mark.parametrize("page", PAGES)
def test_help_example_matches_mgcv(reference, directory, page):
    family, link, method, select, *formulas = (directory / page).read_text().splitlines()
    table = pd.read_csv(directory / f"{page}.csv")
    parameters = {"method": method, "select": select == "TRUE"}
    if family == "multinom":
        model = GAMClassifier(formulas, **parameters)
    else:
        model = GAMRegressor(formulas, FAMILY_NAMES.get(family, family), link=link, **parameters)

    model.fit(table, table.iloc[:, 0])

    assert_same_fit(model, table, reference[page])
