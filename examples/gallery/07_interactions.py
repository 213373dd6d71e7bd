"""
Find interactions
=================

Does the effect of one process setting on a material's strength depend on another setting? An
additive model assumes that it does not. With ``interactions``, the search screens every pair of
columns, and adds the pairs that improve the model.
"""

# %%
# The data
# --------
# The data are simulated, with two interactions among the 28 pairs. A higher ``temperature`` needs a
# shorter ``duration``, and ``hardener`` strengthens only one of the two resins. ``pressure`` has an
# additive effect, and three more columns have none. A third of the rows are reserved for the test.

import textwrap

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gamr


def compute_true_strength(X):
    """Return the expected strength at the settings in each row of ``X``."""
    cure = (X["temperature"] - 150) / 30 + (X["duration"] - 35) / 40
    hardener_effect = 8 * np.tanh(X["hardener"] / 2) * (X["resin"] == "epoxy")
    return 50 - 4 * cure**2 + hardener_effect + 0.8 * X["pressure"]


rng = np.random.default_rng(0)
row_count = 900
X = pd.DataFrame(
    {
        "temperature": rng.uniform(120, 180, row_count),
        "duration": rng.uniform(10, 60, row_count),
        "hardener": rng.uniform(0, 5, row_count),
        "resin": rng.choice(["epoxy", "polyester"], row_count),
        "pressure": rng.uniform(1, 8, row_count),
    }
    | {f"noise_{number}": rng.normal(size=row_count) for number in range(1, 4)}
)
y = (compute_true_strength(X) + rng.normal(0, 2, row_count)).rename("strength")
X_train, X_test, y_train, y_test = X[:600], X[600:], y[:600], y[600:]

# %%
# Search with and without pairs
# -----------------------------
# ``interactions=4`` allows up to four pairs. Each must be significant after a correction for the
# number of pairs that were screened, so the search may select fewer.

additive_search = gamr.HybridSearch(random_state=0, progress=False).fit(X_train, y_train)
search = gamr.HybridSearch(interactions=4, random_state=0, progress=False).fit(X_train, y_train)
model = search.model_
print("Additive search:", ", ".join(additive_search.selected_), end="\n\n")
print(search.terms_[["feature", "form", "edf", "p_value", "concurvity"]].round(3))

# %%
# ``explain`` also accepts a pair that was not selected.

print(textwrap.fill(search.explain("temperature:pressure").sentence, 80))

# %%
# Read the interactions
# ---------------------
# A pair's term is a correction to the main effects of its two columns, so read the three together.
# The simplest way is to predict over both columns with the others fixed.

temperature, duration = np.meshgrid(np.linspace(120, 180, 40), np.linspace(10, 60, 40))
grid = pd.DataFrame({"temperature": temperature.ravel(), "duration": duration.ravel()})
grid = grid.assign(hardener=2.5, resin="epoxy", pressure=4.5)
surfaces = {
    "Truth": compute_true_strength(grid).to_numpy(),
    "Additive": additive_search.model_.predict(grid),
    "With pairs": model.predict(grid),
}

figure, axes = plt.subplots(1, 3, figsize=(7.2, 2.8), sharey=True, layout="constrained")
for ax, (title, strength) in zip(axes, surfaces.items(), strict=True):
    contours = ax.contourf(
        temperature, duration, strength.reshape(duration.shape), np.arange(48, 63), extend="min"
    )
    ax.set(title=title, xlabel="temperature")
axes[0].set_ylabel("duration")
figure.colorbar(contours, label="Strength")

# %%
# For a number and a category, a contrast gives the difference between the levels at each value.

amounts = grid.head(50).assign(hardener=np.linspace(0, 5, 50))
figure = model.plot_contrasts(amounts, {"resin": "polyester"}, "difference", along="hardener")
true_difference = 8 * np.tanh(amounts["hardener"] / 2)
figure.axes[0].plot(amounts["hardener"], true_difference, "k--", lw=1, label="Truth")
figure.axes[0].set_ylabel("Strength of epoxy minus polyester")
figure.axes[0].legend()

# %%
# Check the model
# ---------------
# The error of the true function on the test rows is the noise, which no model can remove.

predictions = {
    "Additive": additive_search.predict(X_test),
    "With pairs": search.predict(X_test),
    "Truth": compute_true_strength(X_test),
}
errors = pd.DataFrame(predictions).sub(y_test, axis=0).pow(2).mean().pow(0.5)
print(errors.round(2).to_frame("RMS error on the test rows"), end="\n\n")
checks = model.check_residuals()
print(checks.round(3))

# %%
# Conclusion
# ----------
# The search selects the two true pairs and no other. They reduce the test error to within 5% of the
# noise. The additive model has one best temperature for every duration, whereas the best
# temperature falls as the duration rises.
#
# For the screening and the concurvity of a pair, see :doc:`/guide/interactions`.

# sphinx_gallery_start_ignore
assert set(search.interactions_) == {("temperature", "duration"), ("hardener", "resin")}
assert errors["With pairs"] < 1.05 * errors["Truth"] < errors["Additive"]
assert checks["p_value"].min() > 0.05
plt.show()
# sphinx_gallery_end_ignore
