"""
A scorecard, scored without R
=============================

Which fields of a loan application predict default, and how does the model run on a server that has
no R? A lender needs calibrated probabilities, a reason for each decision, and a model that accepts
applications with missing fields.
"""

# %%
# The data
# --------
# `gamr.datasets.make_scorecard` simulates the applications. The first seven columns cause default,
# ``file_age`` only by being missing. The proxies are noisy functions of ``income`` and ``age``, and
# ``enquiries`` is -999 where it was withheld. Half of the rows are reserved for the test.

import json
import subprocess
import tempfile
import venv
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import train_test_split

import gamr

X, y = gamr.datasets.make_scorecard(12_000, n_features=10, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
print(f"Default rate: {y_train.mean():.1%}\n\nFraction missing:")
print(X_train.isna().mean().loc[lambda fraction: fraction > 0].round(2).to_string())

# %%
# Select the fields
# -----------------
# Missing values and the code -999 each get an indicator term, so no application is dropped. The
# lender's policy is that more arrears never lower the risk, which ``monotone`` enforces. On
# thousands of rows, a small ``alpha`` excludes noise and loses no effect of practical size.

search = gamr.HybridSearch(
    missing="indicator",
    special_values={"enquiries": -999},
    monotone={"arrears": "increasing"},
    k=5,
    alpha=0.001,
    random_state=0,
    progress=False,
).fit(X_train, y_train)
model = search.model_
print("Selected:", ", ".join(search.selected_), end="\n\n")
print(search.terms_[["term", "edf", "p_value", "concurvity"]].round(3))

# %%
# The values of ``file_age`` are not significant, but its indicator is. Each curve below is the
# probability of default as one field varies, with the other terms at their averages.

figure = model.plot(["utilisation", "income", "age", "arrears"], scale="response")

# %%
# Check the model on the test rows
# --------------------------------
# The model warns about a value far outside its training range, so cap the numbers at that range.
# Gradient boosting on all ten columns shows whether a more flexible model would predict better.

numeric_fields = X_train.select_dtypes("number")
X_test[numeric_fields.columns] = X_test[numeric_fields.columns].clip(
    numeric_fields.min(), numeric_fields.max(), axis=1
)

X_categorical = X.astype({"purpose": "category"})
boosting = HistGradientBoostingClassifier(max_depth=3, early_stopping=True, random_state=0)
boosting.fit(X_categorical.loc[X_train.index], y_train)
risks = pd.DataFrame(
    {
        "Scorecard": model.predict_proba(X_test)[:, 1],
        "Gradient boosting": boosting.predict_proba(X_categorical.loc[X_test.index])[:, 1],
    },
    index=X_test.index,
)
scores = pd.DataFrame(
    {
        "AUC": risks.apply(lambda risk: roc_auc_score(y_test, risk)),
        "log loss": risks.apply(lambda risk: log_loss(y_test, risk)),
    }
)
print(scores.round(3))

# %%
# A model is *calibrated* if the observed default rate equals the predicted one. Each point is a
# tenth of the test rows, with its 95% interval.

deciles = pd.qcut(risks["Scorecard"], 10)
predicted = risks["Scorecard"].groupby(deciles).mean()
observed = y_test.groupby(deciles).agg(["mean", "sem"])

figure, ax = plt.subplots(figsize=(4.6, 3.8), layout="constrained")
ax.axline((0, 0), slope=1, color="black", linestyle="--", lw=1)
ax.errorbar(predicted, observed["mean"], 1.96 * observed["sem"], fmt="o")
ax.set(xlabel="Predicted default rate", ylabel="Observed default rate")
print(f"Mean predicted rate: {risks['Scorecard'].mean():.1%}; observed: {y_test.mean():.1%}")

# %%
# Score without R
# ---------------
# The server needs the model file, gamr and numpy. This scoring program reads applications as JSON,
# and writes the risk of each and the two fields that raise it most.

SCORING_PROGRAM = """
import json, shutil, sys
from importlib.util import find_spec

import gamr

assert shutil.which("R") is None, "R is on the PATH"
assert not any(map(find_spec, ["rpy2", "pandas", "sklearn"]))

model = gamr.load("scorecard.gamr")
applications = json.load(sys.stdin)
reasons = model.reasons(applications, n=2)
result = {"risk": model.predict_proba(applications)[:, 1]} | reasons
json.dump({name: values.tolist() for name, values in result.items()}, sys.stdout)
"""

# %%
# It runs in a new virtual environment that can import only those two packages, with an empty
# ``PATH``. Neither R nor rpy2, the bridge to R, is available there. For the ``pip`` commands on
# a real server, see :doc:`/guide/saving`.

with tempfile.TemporaryDirectory() as directory_name:
    server_directory = Path(directory_name)
    model.save(server_directory / "scorecard.gamr")
    venv.create(server_directory / "venv", symlinks=True)
    for package in (gamr, np):
        (server_directory / package.__name__).symlink_to(package.__path__[0])

    process = subprocess.run(
        [server_directory / "venv/bin/python", "-c", SCORING_PROGRAM],
        input=json.dumps(X_test[search.selected_].to_dict("list")),
        stdout=subprocess.PIPE,
        text=True,
        cwd=server_directory,
        env={"PATH": ""},
        check=True,
    )

decisions = pd.DataFrame(json.loads(process.stdout), index=X_test.index)
difference = (decisions["risk"] - risks["Scorecard"]).abs().max()
print(f"Scored {len(decisions):,} rows; largest difference from the fit: {difference:.1g}\n")
print(decisions.nlargest(5, "risk").round(3))

# %%
# Conclusion
# ----------
# The search selects the seven causes, and neither the proxies nor the noise. On new applications
# the predicted rates are within 4 percentage points of the observed ones in every decile. The
# scorecard predicts better than untuned gradient boosting, as expected where the true log odds are
# additive. The saved file gives the same probabilities without R.
#
# For missing values and monotone effects, see :doc:`/guide/real-data`.

# sphinx_gallery_start_ignore
assert search.selected_ == list(X.columns[:7])
assert scores["AUC"].idxmax() == scores["log loss"].idxmin() == "Scorecard"
assert (predicted - observed["mean"]).abs().max() < 0.04
assert difference < 1e-12
plt.show()
# sphinx_gallery_end_ignore
