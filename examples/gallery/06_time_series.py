"""
A time series with correlated errors
====================================

Which daily measurements explain the demand for water? An unexplained high demand tends to last for
days, so consecutive errors are correlated. A search that assumes independent rows then mistakes
slowly varying noise for a cause.
"""

# %%
# The data
# --------
# Two years of days are simulated. Demand depends on ``temperature``, ``rainfall`` and ``weekend``.
# Its errors are first-order autoregressive, or AR(1): each is 0.8 times the previous one, plus
# noise. Eight ``index`` columns vary slowly and have no effect.

import textwrap
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.dates import ConciseDateFormatter
from scipy.signal import lfilter

import gamr

TRUE_RHO = 0.8

rng = np.random.default_rng(0)
days = pd.date_range("2024-01-01", periods=730)


def simulate_ar1(rho):
    """Return an AR(1) series over ``days``, with coefficient ``rho`` and variance 1."""
    return lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.normal(size=len(days)))


def compute_temperature_effect(temperature):
    """Return the true effect of ``temperature``, which rises above about 15 degrees."""
    return 6 * np.logaddexp(0, (temperature - 15) / 3)


season = -np.cos(2 * np.pi * days.day_of_year.to_numpy() / 365)
X = pd.DataFrame(
    {
        "day": days,
        "temperature": 13 + 8 * season + 4 * simulate_ar1(0.5),
        "rainfall": rng.uniform(0, 10, len(days)),
        "weekend": (days.day_of_week >= 5).astype(int),
    }
    | {f"index_{number}": simulate_ar1(0.95) for number in range(1, 9)}
)
signal = 100 + compute_temperature_effect(X["temperature"]) - 0.5 * X["rainfall"] + 4 * X["weekend"]
y = (signal + 5 * simulate_ar1(TRUE_RHO)).rename("demand")

figure, ax = plt.subplots(figsize=(7.2, 2.8), layout="constrained")
ax.plot(days, y, lw=0.8)
ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
ax.set_ylabel("Demand")

# %%
# A search that assumes independent rows
# --------------------------------------
# It selects columns of noise with small p-values, and warns that its residuals are autocorrelated.

independent_search = gamr.HybridSearch(random_state=0, progress=False)
with warnings.catch_warnings(record=True, action="always", category=gamr.GamrWarning) as caught:
    independent_search.fit(X.drop(columns="day"), y)
print(independent_search.terms_[["feature", "form", "p_value"]].round(4), end="\n\n")
print(textwrap.fill(f"Warning: {caught[-1].message}", 80))

# %%
# Model the correlation
# ---------------------
# With `gamr.AR1`, the search estimates the coefficient ``rho``, and its scores and p-values allow
# for it. ``holdout`` repeats the search without the latest quarter of the days, and scores on them.

search = gamr.HybridSearch(
    correlation=gamr.AR1(time="day"), holdout=0.25, random_state=0, progress=False
).fit(X, y)
model = search.model_
print(search.terms_[["feature", "form", "p_value"]].round(4), end="\n\n")
print(f"rho: {search.rho_:.2f} (truth: {TRUE_RHO})")
print(f"Deviance explained on the latest days: {search.holdout_score_:.2f}")

# %%
# Check the model
# ---------------
# The *standardized* residuals have the AR(1) part removed. If that model of the errors is right,
# their autocorrelation is near zero at every lag. The gray band is the 95% range of independent
# residuals.

residuals = {
    "Independent rows": independent_search.model_.residuals(),
    "AR(1), standardized": model.residuals("standardized"),
}
lags = np.arange(1, 16)
figure, axes = plt.subplots(1, 2, figsize=(7.2, 2.8), sharey=True, layout="constrained")
for ax, (title, values) in zip(axes, residuals.items(), strict=True):
    ax.axhspan(*np.array([-1.96, 1.96]) / np.sqrt(len(days)), color="0.88")
    ax.bar(lags, [values.autocorr(lag) for lag in lags], width=0.5)
    ax.set(title=title, xlabel="Lag (days)", xticks=[1, 5, 10, 15])
axes[0].set_ylabel("Autocorrelation of residuals")

checks = model.check_residuals()
print(checks.round(3))

# %%
# The effects against the truth
# -----------------------------
# The true effects of ``rainfall`` and ``weekend`` are -0.5 per unit and 4. The estimates are
# within about two standard errors of them.

effects = model.estimate_marginal_effects(features=["rainfall", "weekend"]).set_index("feature")
effects["truth"] = pd.Series({"rainfall": -0.5, "weekend": 4})
print(effects[["truth", "estimate", "se"]].round(2))

figure = model.plot("temperature", se_with_mean=True)
temperatures = X["temperature"].sort_values()
true_curve = compute_temperature_effect(temperatures)
figure.axes[0].plot(temperatures, true_curve - true_curve.mean(), "k--", lw=1, label="Truth")
figure.axes[0].legend()

# %%
# Conclusion
# ----------
# With AR(1) errors, the search selects exactly the three causes, recovers their effects and
# ``rho``, and leaves no autocorrelation in the standardized residuals. The search that assumes
# independent rows adds columns that have no effect.
#
# The predictions use the features alone, and not the latest residual, so they are not short-term
# forecasts. For several series and other families, see :doc:`/guide/time-series`.

# sphinx_gallery_start_ignore
# sphinx_gallery_thumbnail_number = 2
assert search.selected_ == ["temperature", "rainfall", "weekend"]
assert sum(name.startswith("index") for name in independent_search.selected_) > 1
assert abs(search.rho_ - TRUE_RHO) < 0.05
assert ((effects["estimate"] - effects["truth"]).abs() < 2.5 * effects["se"]).all()
assert checks["p_value"].min() > 0.05
plt.show()
# sphinx_gallery_end_ignore
