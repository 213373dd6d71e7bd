"""
Counts of a species over a region
=================================

Which properties of a habitat affect the abundance of a species? Each site is visited four times,
and nearby sites resemble each other, so the rows are not independent. The model needs a spatial
surface and a random effect of the site, besides the features that the search selects.
"""

# %%
# The data
# --------
# `gamr.datasets.make_survey` simulates negative binomial counts. Their causes are ``canopy``,
# ``temperature``, a trend over the region and a random effect of each site. ``shade`` and
# ``litter`` are noisy functions of ``canopy``; ``slope`` and ``wind`` have no effect.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gamr

X, y = gamr.datasets.make_survey(n_sites=120, n_visits=4, random_state=0)
coordinates = X[["lon", "lat"]]
print(X.join(y).head(6).round(2))

# %%
# A model that ignores location
# -----------------------------
# Even with the true features, the residuals at the same or nearby sites are correlated, so this
# model's standard errors are not reliable. The last row of the table has that correlation (Moran's
# I), and ``lower`` to ``upper`` is its 95% range in data simulated from the model.

independent_model = gamr.GAMRegressor("canopy + s(temperature, k = 5)", family="nb").fit(X, y)
independent_checks = independent_model.check_residuals(coordinates=coordinates).set_index("test")
print(independent_checks.round(3))

# %%
# Select beside the spatial terms
# -------------------------------
# The terms of ``base`` are in every model: a smooth surface of the coordinates, and a random
# intercept for each site. The search selects among the other columns.

search = gamr.HybridSearch(
    family="nb",
    base="s(lon, lat, k = 12) + s(site, bs = 're')",
    k=5,
    alpha=0.01,
    random_state=0,
    progress=False,
).fit(X, y)
model = search.model_
print("Selected:", ", ".join(search.selected_), end="\n\n")
print(search.terms_[["term", "edf", "p_value", "concurvity"]].round(3))
figure = model.plot(columns=2, se_with_mean=True)

# %%
# Check the model
# ---------------
# With the two terms, the spatial autocorrelation is within its simulated range. So are the
# dispersion and the number of zeros.

checks = model.check_residuals(coordinates=coordinates).set_index("test")
print(checks.round(3))
figure = model.plot_residual_checks(coordinates=coordinates)

# %%
# The estimates against the truth
# -------------------------------
# The true slope of ``canopy`` on the log scale is 1.5, and the true standard deviation between
# sites is 0.35.

slopes = pd.concat(
    candidate.estimate_marginal_effects(features=["canopy"], scale="link").assign(model=label)
    for label, candidate in {"independent rows": independent_model, "spatial": model}.items()
).set_index("model")
print(slopes[["estimate", "se", "lower", "upper"]].round(2), end="\n\n")
site_component = model.get_variance_components().set_index("term").loc[["s(site)"]]
print(site_component.round(2))

# %%
# To map the trend, predict on a grid with the features fixed. ``exclude`` sets the random effect to
# zero, which describes a typical site. The white dots are the sites.

lon, lat = np.meshgrid(*np.tile(np.linspace(0, 1, 50), (2, 1)))
grid = pd.DataFrame({"lon": lon.ravel(), "lat": lat.ravel(), "canopy": 0.5, "temperature": 17})
maps = {
    "Truth": np.exp(0.5 * np.sin(4 * lon) + lat / 2 + 1.5 * 0.5 + 0.7),
    "Estimate": model.predict(grid, exclude="site").reshape(lon.shape),
}
levels = np.arange(2, np.max(list(maps.values())) + 1)

figure, axes = plt.subplots(1, 2, figsize=(7.2, 3.3), sharey=True, layout="compressed")
for ax, (title, expected_counts) in zip(axes, maps.items(), strict=True):
    contours = ax.contourf(lon, lat, expected_counts, levels)
    ax.set(title=title, xlabel="lon", aspect="equal")
axes[0].set_ylabel("lat")
axes[1].scatter(X["lon"], X["lat"], s=4, color="white")
figure.colorbar(contours, label="Expected count")

map_correlation = np.corrcoef(maps["Truth"].ravel(), maps["Estimate"].ravel())[0, 1]
print(f"Correlation of the two maps: {map_correlation:.2f}")

# %%
# Conclusion
# ----------
# The search selects the two causes, and neither proxy of ``canopy``. The intervals for the slope of
# ``canopy`` and for the variation between sites contain the true values, and the map recovers the
# trend. The spatial terms remove the autocorrelation that the first model left in its residuals.
#
# A feature that itself varies smoothly over the region overlaps the surface, and may be excluded
# for that reason. For the remedy, ``concurvity_scope``, see :doc:`/guide/real-data`.

# sphinx_gallery_start_ignore
# sphinx_gallery_thumbnail_number = 3
assert search.selected_ == ["canopy", "temperature"]
assert independent_checks.loc["spatial_autocorrelation", "p_value"] < 0.05 < checks["p_value"].min()
assert slopes.loc["spatial", "lower"] < 1.5 < slopes.loc["spatial", "upper"]
assert site_component["lower"].item() < 0.35 < site_component["upper"].item()
assert map_correlation > 0.9
plt.show()
# sphinx_gallery_end_ignore
