"""
The effect of a treatment
=========================

How much does fertilizer raise a field's yield? Farmers apply more of it on better soil, and better
soil yields more by itself. Soil quality is therefore a *confounder*: a model without it attributes
its effect to the fertilizer.
"""

# %%
# The data
# --------
# The data are simulated, and each kg/ha of fertilizer adds 0.01 t/ha. ``soil_quality`` and
# ``slope`` affect both the dose and the yield. ``rainfall`` affects only the yield, and four more
# columns affect nothing.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import gamr

TRUE_SLOPE = 0.01

rng = np.random.default_rng(0)
row_count = 800
soil_quality, slope, rainfall = rng.uniform([0, 0, 300], [10, 15, 900], (row_count, 3)).T
fertilizer = rng.normal(80 + 100 * np.tanh(soil_quality / 5) - 2 * slope, 14)
X = pd.DataFrame(
    {"fertilizer": fertilizer, "soil_quality": soil_quality, "slope": slope, "rainfall": rainfall}
    | {f"noise_{number}": rng.normal(size=row_count) for number in range(1, 5)}
)
other_effects = 2 * np.tanh(soil_quality / 4) - 0.03 * slope - ((rainfall - 650) / 300) ** 2
y = pd.Series(rng.normal(4 + TRUE_SLOPE * fertilizer + other_effects, 0.5), name="yield")

figure, ax = plt.subplots(figsize=(5.6, 3.8), layout="constrained")
points = ax.scatter(fertilizer, y, c=soil_quality, s=10)
ax.set(xlabel="Fertilizer (kg/ha)", ylabel="Yield (t/ha)")
figure.colorbar(points, label="Soil quality")

# %%
# An ordinary search is the wrong tool
# ------------------------------------
# ``keep`` forces the fertilizer into the model. The search then excludes soil quality because it
# overlaps the fertilizer, which is the reason that the model needs it.

ordinary_search = gamr.HybridSearch(keep="fertilizer", random_state=0, progress=False).fit(X, y)
print("Selected:", ", ".join(ordinary_search.selected_))
print("Cause of excluding soil_quality:", ordinary_search.explain("soil_quality").cause)

# %%
# Name the treatment
# ------------------
# With ``treatment``, the search keeps every column that predicts the dose, whatever its concurvity,
# and then adds those that predict the yield. This is called *double selection*. The curve of a term
# whose role is ``adjustment only`` is not to be read as an effect.

search = gamr.HybridSearch(treatment="fertilizer", random_state=0, progress=False).fit(X, y)
print(search.terms_[["term", "role", "concurvity"]].round(2))

# %%
# The estimates against the truth
# -------------------------------
# ``treatment_effect_`` compares the third quartile of the dose with the first, in three models.
# Report the one named ``as selected``. ``estimate_contrasts`` gives the same comparison for the
# ordinary search.

low_dose, high_dose = X["fertilizer"].quantile([0.25, 0.75])
true_effect = TRUE_SLOPE * (high_dose - low_dose)
ordinary_effect = ordinary_search.model_.estimate_contrasts(
    X.head(1).assign(fertilizer=high_dose), {"fertilizer": low_dose}
)
effects = pd.concat([ordinary_effect.assign(model="ordinary search"), search.treatment_effect_])
effects = effects.set_index("model")[["estimate", "lower", "upper"]]
print(f"From {low_dose:.0f} to {high_dose:.0f} kg/ha, the true gain is {true_effect:.2f} t/ha.\n")
print(effects.round(2))

figure, ax = plt.subplots(figsize=(5.6, 2.8), layout="constrained")
half_widths = effects["upper"] - effects["estimate"]
ax.errorbar(effects["estimate"], effects.index, xerr=half_widths, fmt="o", capsize=3)
ax.axvline(true_effect, color="black", linestyle="--", lw=1, label="Truth")
ax.set(xlabel="Gain in yield (t/ha), with 95% interval", xlim=0, ylim=(3.5, -0.5))
ax.legend(loc="lower right")

# %%
# Check the model
# ---------------
# The estimate hardly changes when every column is adjusted for (``fully adjusted``), so the
# selection omitted no confounder that is in the table. The interval also relies on the residuals'
# distribution and on their equal variance.

checks = search.model_.check_residuals()
print(checks.round(3))
figure = search.model_.plot_residual_checks()

# %%
# Conclusion
# ----------
# The adjusted interval contains the true gain. The unadjusted model and the ordinary search both
# give more than twice that gain, with narrow intervals that exclude it.
#
# The estimate is causal only if the table has every confounder, and no consequence of the
# treatment. No check of the data can establish either: see :doc:`/guide/treatment`.

# sphinx_gallery_start_ignore
# sphinx_gallery_thumbnail_number = 2
assert search.adjusted_for_ == ["soil_quality", "slope", "rainfall"]
assert "soil_quality" not in ordinary_search.selected_
assert effects.loc["as selected", "lower"] < true_effect < effects.loc["as selected", "upper"]
assert (effects.loc[["unadjusted", "ordinary search"], "lower"] > 2 * true_effect).all()
assert checks["p_value"].min() > 0.05
plt.show()
# sphinx_gallery_end_ignore
