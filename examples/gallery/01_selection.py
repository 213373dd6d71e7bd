"""
Select features, with a proof
=============================

Which of 12 sensor readings explain a building's daily energy use, and what is the effect of each?
Several sensors measure nearly the same quantity, so a model of all 12 cannot separate their
effects. `gamr.ExactSearch` finds the best subset without that overlap, and proves that it is best.
"""

# %%
# The data
# --------
# The data are simulated. Energy use depends on ``temperature``, ``occupancy`` and ``wind``. Five
# more columns are noisy functions of those three, and four are independent noise.

import textwrap

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gamr

rng = np.random.default_rng(0)
row_count = 600
temperature, occupancy, wind = rng.uniform([-5, 0, 0], [32, 200, 12], (row_count, 3)).T
X = pd.DataFrame(
    {
        "temperature": temperature,
        "dew_point": rng.normal(0.8 * temperature - 3, 2.5),
        "roof_temperature": rng.normal(temperature + temperature**2 / 60, 4),
        "occupancy": occupancy,
        "co2": rng.normal(400 + 3 * occupancy, 55),
        "door_openings": rng.poisson(rng.gamma(20, (5 + 2 * occupancy) / 20)),
        "wind": wind,
        "gust": rng.normal(2 + 1.5 * wind, 1.7),
    }
    | {f"sensor_{number}": rng.normal(size=row_count) for number in range(1, 5)}
)
true_effects = {
    "temperature": lambda x: 0.2 * (x - 16) ** 2,
    "occupancy": lambda x: 60 * np.tanh(x / 80),
    "wind": lambda x: 3 * x,
}
signal = 200 + sum(effect(X[name]) for name, effect in true_effects.items())
y = (signal + rng.normal(0, 12, row_count)).rename("energy")

# %%
# The model of all columns
# ------------------------
# A term's *concurvity* is the fraction of it that the other terms can reproduce, from 0 to 1. The
# last column of this plot compares each term with all others together. Eight terms are above 0.8.

full_model = gamr.GAMRegressor(k=6).fit(X, y)
figure = full_model.plot_concurvity()

# %%
# The search and its proof
# ------------------------
# A subset is *feasible* if each of its terms is significant and has concurvity of at most 0.5.
# The score is the fraction of deviance explained, less a penalty for the size of the model.

search = gamr.ExactSearch(max_concurvity=0.5, random_state=0, progress=False).fit(X, y)
print(search.summary())

# %%
# The proof does not need a fit of every subset. It excludes a subset whose concurvity is above the
# limit, or whose score has an upper bound below the best score.

print(f"Subsets:        {2 ** X.shape[1] - 1:,}")
print(f"Fitted by mgcv: {len(search.history_)}")
print(f"Best score:     {search.score_:.4f}")
print(f"Upper bound:    {search.upper_bound_:.4f}")
print(f"Proven:         {search.proven_}")

# %%
# ``explain`` gives the reason that any column is in or out.

print(textwrap.fill(search.explain("dew_point").sentence, 80))

# %%
# The effects against the truth
# -----------------------------
# Both rows of panels have the same scale. Without the overlapping columns, the 95% bands are
# about half as wide, and the error falls for two of the three curves.

models = {"All 12 columns": full_model, "Selected": search.model_}
figure, axes = plt.subplots(2, 3, figsize=(7.2, 4.6), sharey=True, layout="constrained")
records = []
for (label, model), row_axes in zip(models.items(), axes, strict=True):
    for (name, effect), ax in zip(true_effects.items(), row_axes, strict=True):
        curve = model.partial_effects(X.sort_values(name), terms=name, se_with_mean=True)
        truth = effect(curve[name]) - effect(X[name]).mean()
        estimate = curve["effect"] - curve["effect"].mean()
        half_width = curve["upper"] - curve["effect"]
        ax.fill_between(curve[name], estimate - half_width, estimate + half_width, alpha=0.3)
        ax.plot(curve[name], estimate, label="Estimate")
        ax.plot(curve[name], truth, "k--", lw=1, label="Truth")
        ax.set_xlabel(name)
        error = np.sqrt(np.mean((estimate - truth) ** 2))
        records.append((label, name, error, 2 * half_width.mean()))
    row_axes[0].set_ylabel(f"{label}\nEffect on energy use")
axes[0, 2].legend()

accuracy = pd.DataFrame(records, columns=["model", "feature", "RMS error", "band width"])
accuracy = accuracy.set_index(["model", "feature"])
print(accuracy.round(2))

# %%
# Check the model
# ---------------
# The residuals should follow the line in the quantile plot, and show no trend against the fit.
# ``check_residuals`` compares them with those of data simulated from the model. A small p-value
# would indicate a wrong distribution or an unequal variance.

checks = search.model_.check_residuals()
print(checks.round(3))
figure = search.model_.plot_diagnostics()

# %%
# Conclusion
# ----------
# The search selects exactly the three causes, and proves that no feasible subset scores higher.
# Their curves have narrower bands than in the model of all columns and a smaller error on average,
# and the residual checks find no fault.
#
# The proof is about the score on these rows. It does not show that a selected column is a cause:
# the runner-up, with ``gust`` for ``wind``, scores almost as high, and a closer proxy could score
# highest. For the bounds, see :doc:`/guide/proof-and-explanation`.

# sphinx_gallery_start_ignore
# sphinx_gallery_thumbnail_number = 2
assert search.selected_ == list(true_effects)
assert search.proven_
assert (full_model.concurvity()["worst"] > 0.8).sum() == 8
assert (accuracy.loc["Selected"] < accuracy.loc["All 12 columns"]).sum().tolist() == [2, 3]
assert (accuracy.loc["Selected"].mean() < 0.6 * accuracy.loc["All 12 columns"].mean()).all()
assert checks["p_value"].min() > 0.05
plt.show()
# sphinx_gallery_end_ignore
