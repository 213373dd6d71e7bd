"""Reference statistics from mgcv in a separate R process, and comparison with an estimator."""

from collections import defaultdict

import numpy as np
from numpy.testing import assert_allclose

REPORT = r"""
    suppressMessages(library(mgcv))
    report <- function(case, m, new) {
      tests <- summary(m)
      predicted <- predict.gam(m, new, type = "response", se.fit = TRUE)
      statistics <- list(
        coef = coef(m), coef_se = tests$se, edf = c(sum(m$edf), tests$edf), deviance = deviance(m),
        p = c(tests$p.pv, tests$s.pv), predicted = predicted$fit, se = predicted$se.fit
      )
      for (name in names(statistics)) {
        cat("figure", case, name, sprintf("%.17g", statistics[[name]]), sep = "\t")
        cat("\n")
      }
    }
"""


def read_reports(output):
    statistics = defaultdict(dict)
    for line in output.splitlines():
        if line.startswith("figure\t"):
            _, case, name, *values = line.split("\t")
            statistics[case][name] = np.array(values, dtype=float)
    return dict(statistics)


def assert_same_fit(model, new, expected):
    def assert_close(name, actual, reference=None):
        reference = expected[name] if reference is None else reference
        assert_allclose(np.ravel(actual, "F"), reference, rtol=1e-6, atol=1e-8, err_msg=name)

    smooth_edf = model.edf_[model.edf_.index.str.match(r"(s|te|ti|t2)(\.\d+)?\(")]
    assert_close("coef", model.coef_)
    assert_close("edf", [model.edf_.sum(), *smooth_edf])
    assert_close("deviance", model.deviance_)
    if hasattr(model, "classes_"):
        probabilities = model.predict_proba(new)
        assert_close(
            "predicted", probabilities[:, 1] if len(model.classes_) == 2 else probabilities
        )
    else:  # For gaulss, R also returns a column of precisions.
        assert_close("predicted", model.predict(new), expected["predicted"][: len(new)])

    summary = model.summary()
    parametric = model.coef_.index.get_indexer(summary.parametric.term)
    assert_close("coef_se", summary.parametric.se, expected["coef_se"][parametric])
    assert_close("p", [*summary.parametric.p_value, *summary.smooth.p_value])
    head = new[:20]  # Intervals for classes are simulated, which is slow.
    standard_errors = model.predict_interval(head).se.to_numpy().reshape(len(head), -1)
    reference = expected["se"].reshape(-1, len(new)).T[: len(head), : standard_errors.shape[1]]
    assert_close("se", standard_errors, reference.ravel("F"))
