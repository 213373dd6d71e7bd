"""The columns that every model of a search with a treatment contains, and their minimal forms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from gamr.model.forms import Form
from gamr.search.form_decision import FormDecision, FormReason


class FeatureRole(StrEnum):
    """The documented values of ``role`` in ``terms_``."""

    TREATMENT = "treatment"
    ADJUSTMENT_ONLY = "adjustment only"
    FEATURE = "feature"


@dataclass(frozen=True)
class Adjustment:
    """The result of the selection on the treatment, which does not read the target.

    Attributes
    ----------
    treatment, kept : tuple of str
        The features in the parameters ``treatment`` and ``keep``.
    predictors : tuple of str
        The other features that predict a treatment, in column order.
    forms : mapping
        By term name, the form that the model of the target must span without a penalty. The ``k``
        of a numeric column's line is the size of the smooth that replaces it if it is not spanned.
    max_concurvity : float
        The concurvity above which a selected feature is for adjustment only.
    """

    treatment: tuple[str, ...]
    kept: tuple[str, ...]
    predictors: tuple[str, ...]
    forms: Mapping[str, FormDecision]
    max_concurvity: float

    @property
    def required(self) -> tuple[str, ...]:
        """The features of every subset, which need neither significance nor a gain."""
        return tuple(dict.fromkeys((*self.treatment, *self.kept, *self.predictors)))

    def get_role(self, feature: str, concurvity: float) -> FeatureRole:
        """Return the role of the selected ``feature``, whose term has ``concurvity``."""
        if feature in self.treatment:
            return FeatureRole.TREATMENT
        if feature in self.predictors or concurvity > self.max_concurvity:
            return FeatureRole.ADJUSTMENT_ONLY
        return FeatureRole.FEATURE

    def extend_form(self, name: str, decision: FormDecision) -> FormDecision:
        """Extend ``decision``, the form that the target needs for ``name``, to span `forms`."""
        required = self.forms.get(name)
        return decision if required is None else merge_forms(decision, required)


def merge_forms(decision: FormDecision, required: FormDecision) -> FormDecision:
    """Return a form that spans ``decision``, and spans ``required`` without a penalty.

    A penalty shrinks a confounder's curve, and the treatment's effect absorbs the part that is
    removed. So the directions that predict the treatment must be free of any penalty.
    """
    if required.k is None:
        return required if decision.form is Form.SHRUNKEN else decision
    if not required.form.is_smooth and required.form.is_logarithmic == decision.form.is_logarithmic:
        return decision
    is_logarithmic = required.form.is_logarithmic or decision.form.is_logarithmic
    return replace(
        required,
        form=Form.UNPENALIZED_LOG_SMOOTH if is_logarithmic else Form.UNPENALIZED_SMOOTH,
        reason=FormReason.PREDICTS_TREATMENT,
        k=max(required.k, decision.k or 0),
        skewness=required.skewness or decision.skewness,
    )
