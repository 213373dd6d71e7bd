"""Modified backfitting (Belitz and Lang 2008)."""

from typing import ClassVar

import numpy as np

from gamr._utils.parameters import Choice, Integer
from gamr.errors import warn
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.standard_gam import fit_standard_gam
from gamr.selection.templates.full_gam import (
    AdditivePredictor,
    FullGAMMethod,
    index_by_feature,
    rank_by_effect_size,
)


@register(compare={})
class ModifiedBackfitting(FullGAMMethod):
    """Backfit from the full GAM, choosing a term's degrees of freedom at each of its updates.

    A smooth is absent, linear, or a thin plate spline with integer degrees of freedom; a
    categorical feature is included or excluded. The search is local, so it depends on the column
    order. A negative binomial fit keeps the theta of the full GAM.

    Parameters
    ----------
    criterion : {"aicc", "bic"}, default="aicc"
        The information criterion that each update minimizes.
    max_sweeps : int, default=200
        The maximum number of passes over the features. Reaching it unconverged raises a warning.

    Attributes
    ----------
    df_ : Series
        The degrees of freedom of each candidate. Candidates with positive values are selected.
    criterion_value_ : float
        The value of `criterion` for the final model.
    n_sweeps_ : int
        The number of passes that were run.
    converged_ : bool
        Whether the last pass changed neither the degrees of freedom nor the criterion.
    """

    kind = "wrapper"
    parameter_constraints: ClassVar = {
        "criterion": Choice(("aicc", "bic")),
        "max_sweeps": Integer(1),
    }

    criterion: str = "aicc"
    max_sweeps: int = 200

    def _select_with_fitter(self, data: SelectionData, fitter: str) -> SelectionResult:
        space, names = data.space, data.feature_names
        term_numbers = index_by_feature(space, names, np.arange(1.0, len(names) + 1))
        fit = fit_standard_gam(space, names, fitter).call_r(
            "run_modified_backfitting",
            order=term_numbers.to_numpy(),
            criterion=self.criterion,
            max_sweeps=self.max_sweeps,
            has_known_scale=space.family.has_known_scale,
        )
        if not (converged := fit["converged"].item()):
            warn(
                f"ModifiedBackfitting did not converge within max_sweeps={self.max_sweeps}, so the "
                "selection is that of the last sweep. Increase max_sweeps."
            )
        df = index_by_feature(space, names, fit["df"]).astype(int)
        return SelectionResult(
            rank_by_effect_size(index_by_feature(space, names, fit["effect_sds"])[df > 0]),
            AdditivePredictor(fit["model"]),
            fitted_attributes={
                "df": df,
                "criterion_value": fit["value"].item(),
                "n_sweeps": fit["sweep_count"].item(),
                "converged": converged,
            },
        )
