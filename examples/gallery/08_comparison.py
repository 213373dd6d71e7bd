"""
Compare selection methods
=========================

What would other selection methods choose from the same table, and how much accuracy does the limit
on concurvity cost? `gamr.compare` runs each method on the same training rows, and scores it on the
same test rows.
"""

# %%
# The data
# --------
# scikit-learn ships this table of 442 patients with diabetes, from B. Efron, T. Hastie,
# I. Johnstone and R. Tibshirani, "Least Angle Regression", Annals of Statistics (2004). The target
# is the progression of the disease after one year. Five of the six blood measurements are lipids,
# which nearly determine each other. Their names here follow scikit-learn's description, in which
# ``s5`` is "possibly log of serum triglycerides".

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.datasets import load_diabetes

import gamr

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X.columns = [
    *["age", "sex", "bmi", "pressure", "cholesterol"],
    *["ldl", "hdl", "cholesterol_ratio", "triglycerides", "glucose"],
]
y = y.rename("progression")

# %%
# Run the methods
# ---------------
# ``test_score`` is the squared correlation of prediction and target on the 133 test rows.
# ``refit_score`` is the same for a GAM of the selected features, which separates the selection from
# the method's own model. ``n_violators`` counts the terms of that GAM with concurvity above 0.5.

methods = ["FullModel", "Stepwise", "DoublePenalty", "GAMBoost", "MRMR", "CART", "HybridSearch"]
comparison = gamr.compare(X, y, methods, random_state=0, progress=False)
table = comparison.table.set_index("method")
print(table[["n_features", "test_score", "refit_score", "n_violators"]].round(3))
figure = comparison.plot_scores()

# %%
# The methods agree on a few features, and differ mostly in which lipids they select.

figure = comparison.plot_selections()

# %%
# What the overlap does to an effect
# ----------------------------------
# Fit a GAM to three of the selections, on all rows, and compare the effect of triglycerides. With
# all the lipids in the model, the data say little about any one of them.

figure, axes = plt.subplots(1, 3, figsize=(7.2, 2.8), sharey=True, layout="constrained")
models, band_widths = {}, {}
for ax, method in zip(axes, ["FullModel", "Stepwise", "HybridSearch"], strict=True):
    models[method] = gamr.GAMRegressor().fit(X[list(table.loc[method, "selected"])], y)
    curve = models[method].partial_effects(terms="triglycerides", se_with_mean=True)
    ax.fill_between(curve["triglycerides"], curve["lower"], curve["upper"], alpha=0.3)
    ax.plot(curve["triglycerides"], curve["effect"])
    ax.set(title=method, xlabel="triglycerides")
    band_widths[method] = (curve["upper"] - curve["lower"]).mean()
axes[0].set_ylabel("Effect on progression")
print(pd.Series(band_widths).round().to_frame("Mean width of the 95% band"))

# %%
# Check the selection
# -------------------
# One split can favor a method by chance. `gamr.stability` repeats the search on resamples of the
# rows, and reports how often it selects each feature.

stability = gamr.stability(X, y, n_resamples=12, random_state=0, progress=False)
figure = stability.plot()

# %%
# The residual checks find a fault: the variance is larger at high fitted values, although the
# gaussian family assumes that it is constant. The square root of the target corrects that.

selected = list(table.loc["HybridSearch", "selected"])
root_model = gamr.GAMRegressor().fit(X[selected], y**0.5)
checks = pd.concat(
    {
        "target": models["HybridSearch"].check_residuals().set_index("test"),
        "square root": root_model.check_residuals().set_index("test"),
    }
)
print(checks.round(3))

# %%
# Conclusion
# ----------
# On this split the limit on concurvity costs 0.02 of the test score, against the model of all ten
# columns. In return, no selected term is above the limit, and the band of the triglycerides' effect
# is a quarter as wide. That effect now includes part of the omitted lipids' effects.
# ``bmi``, ``pressure`` and ``triglycerides`` are selected in every resample; the choice among the
# other lipids is less certain. For prediction intervals, model the square root of the target.
#
# For every method, and how to add your own, see :doc:`/guide/comparing`.

# sphinx_gallery_start_ignore
# sphinx_gallery_thumbnail_number = 2
assert (
    round(table.loc["FullModel", "test_score"] - table.loc["HybridSearch", "test_score"], 2) == 0.02
)
assert table.loc["HybridSearch", "n_violators"] == 0
assert band_widths["HybridSearch"] < 0.3 * band_widths["FullModel"]
assert {"bmi", "pressure", "triglycerides"} <= set(
    stability.table.query("frequency == 1")["feature"]
)
assert checks.loc["target", "p_value"].min() < 0.05 < checks.loc["square root", "p_value"].min()
plt.show()
# sphinx_gallery_end_ignore
