"""The table of each feature's effect size and importance, for reports."""

import pandas as pd

from gamr.estimators.state import FitState
from gamr.model.inspection.effect_sizes import compute_effect_sizes
from gamr.model.inspection.importances import compute_importances


def tabulate_features(state: FitState) -> pd.DataFrame:
    """Return `compute_effect_sizes` with the column ``importance``, in descending order of it.

    A feature without an effect size, such as the factor of a random effect, has one row of NaN.
    """
    model = state.model
    if not model.input_names:
        return pd.DataFrame()
    matrix_names = {member: column.name for column in model.columns for member in column.members}
    features = [matrix_names.get(name, name) for name in model.input_names]
    importances = pd.DataFrame(
        {"feature": features, "importance": compute_importances(model, model.input_names)}
    )
    importances = importances.groupby("feature", as_index=False, sort=False).sum()
    return importances.sort_values("importance", ascending=False, kind="stable").merge(
        compute_effect_sizes(model, classes=state.multiclass_labels), "left", "feature"
    )
