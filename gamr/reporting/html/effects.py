"""The section of a page that shows each feature's effect size and each term's plot."""

import numpy as np
import pandas as pd

from gamr._utils.text import format_interval
from gamr.reporting.html.page import Figures, Part, Sections, Table
from gamr.reporting.records import ADJUSTMENT_LABEL, ModelDescription
lazy from gamr.model.inspection.effect_sizes import get_ratio_name
lazy from gamr.reporting.plots.effects import plot_effects

RUG_NOTE = "The marks along the bottom show where the data lies. "


def build_effect_sections(model: ModelDescription) -> Sections:
    """Show the effects of ``model``.

    Each term is a separate figure, so that narrow screens can stack them.
    """
    if not model.effects:
        return {}
    all_panels = [panel for panels in model.effects.values() for panel in panels]
    has_rug = any(panel.training_rows is not None for panel in all_panels)
    figures = {
        f"The effect of {label}": plot_effects(panels, other_effects=all_panels)
        for label, panels in model.effects.items()
    }
    return {
        "Effects": [
            *_build_feature_parts(model),
            f"Each plot shows what one term adds to {_describe_link_scale(model)}, with the "
            "others held fixed. Bands and bars are 95% intervals, and a curve's includes the "
            f"uncertainty of the intercept. {RUG_NOTE * has_rug}The vertical scales differ.",
            Figures(figures),
        ]
    }


def _build_feature_parts(model: ModelDescription) -> list[Part]:
    if (features := model.features).empty:
        return []
    names = [
        f"{n} ({ADJUSTMENT_LABEL})" if n in model.adjustment_only else n
        for n in features["feature"]
    ]
    intervals = features[["estimate", "lower", "upper"]].to_numpy(float)
    table = pd.DataFrame({"Feature": names, "Comparison": features["contrast"]})
    table["Effect size"] = [format_interval(values, ".3g") for values in intervals]
    if ratio_name := get_ratio_name(model.family):
        with np.errstate(over="ignore"):  # A separating feature has an infinite ratio.
            ratios = np.exp(intervals)
        table[ratio_name.capitalize()] = [format_interval(values, "#.4g") for values in ratios]
    table["Importance"] = features["importance"].mask(features["feature"].duplicated())
    scale = (
        _describe_link_scale(model) if model.family.predictor_count == 1 else "a linear predictor"
    )
    return [
        f"An effect size is the average change in {scale} from a feature's first quartile to its "
        "third, or from its reference level to another, with a 95% interval. It is small for a "
        "curve that rises and falls in between. Importance covers the whole curve: it is the "
        "standard deviation of the feature's effect, as a share of all.",
        Table(table),
    ]


def _describe_link_scale(model: ModelDescription) -> str:
    if model.family.predictor_count > 1:
        return "the linear predictor that its axis names"
    if model.family.is_quantile:
        return f"the {model.family.quantile:g} quantile of {model.target_name}"
    if model.family.predictor_description:
        return model.family.predictor_description
    if model.family.link_function.is_identity:
        return f"the expected {model.target_name}"
    if model.family.link_function.is_logit and model.is_binary:
        return f"the log odds that {model.event_description}"
    return f"the {model.family.link} of the expected {model.target_name}"
