"""The baseline that selects every feature."""

from gamr.search.space import SearchSpace
from gamr.selection.data import SelectionData
from gamr.selection.registry import register
from gamr.selection.result import SelectionResult
from gamr.selection.templates.full_gam import FullGAMMethod


@register(compare={})
class FullModel(FullGAMMethod):
    """Select every feature, as a baseline.

    Parameters
    ----------
    max_features : int, optional
        Keep only this many of the first columns.

    Attributes
    ----------
    fitter_ : str
        The fitter of ``model_``.
    """

    kind = "baseline"

    def _list_initial_features(self, space: SearchSpace) -> list[str]:
        return super()._list_initial_features(space)[: self.max_features]

    def _select_with_fitter(self, data: SelectionData, fitter: str) -> SelectionResult:
        return SelectionResult(data.feature_names)
