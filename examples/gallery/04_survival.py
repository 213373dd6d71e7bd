"""
Survival after breast cancer
============================

Which measurements predict the time to recurrence or death after breast cancer, and does the model
hold for patients in another country? The analysis selects the terms of a Cox model on one cohort,
and validates it on a second.
"""

# %%
# The data
# --------
# R's ``survival`` package ships both cohorts. ``gbsg`` has 686 patients with positive lymph nodes,
# from a trial of the German Breast Cancer Study Group. ``rotterdam`` is from the Rotterdam tumor
# bank. The package's source for both is P. Royston and D. Altman, "External validation of a Cox
# prognostic model: principles and methods", BMC Medical Research Methodology 13:33 (2013).
#
# ``nodes`` counts the positive lymph nodes, ``pgr`` and ``er`` are the progesterone and estrogen
# receptor levels, and ``hormon`` is 1 for hormonal therapy. The target has two columns: whether the
# event was observed, and the time of the event or of the last follow-up.

import io
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import stats

import gamr

DAYS_PER_YEAR = 365.25


def read_survival_table(name):
    """Return the table ``name`` of R's survival package."""
    command = ["Rscript", "-e", f"write.csv(survival::{name}, row.names = FALSE)"]
    return pd.read_csv(io.BytesIO(subprocess.check_output(command)))


gbsg = read_survival_table("gbsg")
X = gbsg[["age", "meno", "size", "grade", "nodes", "pgr", "er", "hormon"]]
y = pd.DataFrame({"event": gbsg["status"] == 1, "years": gbsg["rfstime"] / DAYS_PER_YEAR})
print(f"{len(y)} patients, {y['event'].sum()} events")

# %%
# Select the terms
# ----------------
# The search recognizes a survival target, and fits Cox models. It also chooses each term's form: a
# smooth for age, and logarithms for two skewed columns.

search = gamr.HybridSearch(random_state=0, progress=False).fit(X, y)
model = search.model_
print(search.terms_[["feature", "form", "edf", "p_value", "concurvity"]].round(4))
figure = model.plot(scale="response")

# %%
# Each panel is a hazard ratio against the term's average. ``estimate_contrasts`` gives the ratio
# between two patients, here against one aged 50 with 3 nodes, a ``pgr`` of 30 and no therapy.

reference = {"age": 50, "nodes": 3, "pgr": 30, "hormon": 0}
changes = {"age": 30, "nodes": 10, "pgr": 200, "hormon": 1}
patients = pd.DataFrame(
    [reference | {name: value} for name, value in changes.items()],
    index=[f"{name} = {value}" for name, value in changes.items()],
)
ratios = model.estimate_contrasts(patients, reference, scale="ratio")
print(ratios[["estimate", "lower", "upper"]].round(2))

# %%
# Each patient also has a curve of survival without recurrence.

patients = pd.DataFrame(reference, index=["1 node", "5 nodes", "20 nodes"]).assign(nodes=[1, 5, 20])
figure = model.plot_survival(patients)

# %%
# Check proportional hazards
# --------------------------
# A Cox model assumes that each effect is constant over time. A term's Schoenfeld residuals are then
# uncorrelated with the times of the events. Weighting them by the coefficients gives one residual
# for each term and event. The p-values are approximate.

weighted_residuals = model.residuals("schoenfeld")[y["event"]] * model.coef_
event_times = y.loc[y["event"], "years"]
trend_p_values = {}
for name in search.selected_:
    term_residuals = weighted_residuals.filter(like=name).sum(axis=1)
    correlation, trend_p_values[name] = stats.pearsonr(term_residuals, event_times.rank())
    print(f"{name:7} correlation {correlation:5.2f}, p = {trend_p_values[name]:.3f}")

# %%
# Validate on the second cohort
# -----------------------------
# The *concordance* is the fraction of comparable pairs of patients in which the one with the higher
# risk score has the earlier event; 0.5 is chance. The validation uses the Rotterdam patients with
# positive nodes, as in the trial. A death after the last check for recurrence counts as censored.
# Values beyond the training range are capped, so that the model does not extrapolate.

rotterdam = read_survival_table("rotterdam").query("nodes > 0")
died_in_follow_up = (rotterdam["death"] == 1) & (rotterdam["dtime"] <= rotterdam["rtime"])
X_test = rotterdam[search.selected_]
X_test = X_test.clip(X[search.selected_].min(), X[search.selected_].max(), axis=1)
y_test = pd.DataFrame(
    {
        "event": (rotterdam["recur"] == 1) | died_in_follow_up,
        "years": rotterdam["rtime"] / DAYS_PER_YEAR,
    }
)
test_concordance = model.score(X_test, y_test)
print(f"Concordance in training:  {model.score(X, y):.3f}")
print(f"Concordance in Rotterdam: {test_concordance:.3f} ({len(y_test):,} patients)")

# %%
# To check the probabilities, divide those patients into thirds by risk score. Compare the mean
# predicted curve of each third with its Kaplan-Meier estimate, which uses no model.

risk_groups = pd.qcut(model.predict(X_test), 3, labels=["Low", "Medium", "High"])
curves = model.predict_survival_function(X_test, return_array=True)
times = model.unique_times_

figure, ax = plt.subplots(figsize=(5.6, 3.8), layout="constrained")
five_year_survival = pd.DataFrame(columns=["predicted", "observed"], dtype=float)
for label, group in y_test.groupby(risk_groups):
    sample = stats.CensoredData.right_censored(group["years"], ~group["event"])
    observed = stats.ecdf(sample).sf.evaluate(times)
    predicted = curves[risk_groups == label].mean(axis=0)
    [line] = ax.step(times, observed, where="post", label=f"{label} risk")
    ax.plot(times, predicted, "--", color=line.get_color())
    index = np.searchsorted(times, 5, side="right") - 1
    five_year_survival.loc[label] = predicted[index], observed[index]
ax.set(xlabel="Years", ylabel="Survival without recurrence", xlim=(0, 6), ylim=(0, 1.02))
ax.legend(title="Solid: observed\nDashed: predicted", loc="lower left")
print(five_year_survival.round(2).rename_axis("At 5 years"))

# %%
# Conclusion
# ----------
# A young age, many positive nodes and a low ``pgr`` predict an earlier event, and hormonal therapy
# a later one. The model transfers to Rotterdam with some loss: its concordance falls from 0.71 to
# 0.66, and the low and high risk groups differ less than predicted.
#
# One assumption fails. The residuals of ``pgr`` have a trend over time, so its hazard ratio is an
# average over the follow-up, and not a constant.
#
# For strata and the other residuals, see :doc:`/guide/survival`.

# sphinx_gallery_start_ignore
# sphinx_gallery_thumbnail_number = 2
assert search.selected_ == ["age", "nodes", "pgr", "hormon"]
assert [name for name, p_value in trend_p_values.items() if p_value < 0.05] == ["pgr"]
assert (round(model.score(X, y), 2), round(test_concordance, 2)) == (0.71, 0.66)
assert np.ptp(five_year_survival["observed"]) < np.ptp(five_year_survival["predicted"])
plt.show()
# sphinx_gallery_end_ignore
