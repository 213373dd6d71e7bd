"""Whether a factor, a two-valued column or a missing-value indicator is shrunken."""

import numpy as np

from gamr._r import Factor
from gamr._utils.typing import FloatArray
from gamr.data.columns import to_floats
from gamr.model.forms import Form
from gamr.model.terms import Term
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.form_decision import FormDecision, FormReason
from gamr.search.rules.thresholds import (
    MAX_SHRUNKEN_MAGNITUDE,
    MAX_UNSHRUNKEN_LEVELS,
    MIN_INFORMATIVE_ROWS,
)


def choose_discrete_form(term: Term, data: EncodedDataset) -> FormDecision:
    """Return the form of ``term``, whose column in ``data`` is a factor or has two values."""
    values = data.values[term.alias]
    if isinstance(values, Factor):
        codes, level_count = values.codes, len(values.levels)
        if level_count > MAX_UNSHRUNKEN_LEVELS:
            return FormDecision(Form.SHRUNKEN, FormReason.MANY_LEVELS, count=level_count)
        unshrunken = FormDecision(Form.FACTOR, FormReason.FEW_LEVELS, count=level_count)
    else:
        codes = (values > (values.min() + values.max()) / 2).astype(np.int32)
        unshrunken = FormDecision(Form.LINE, FormReason.TWO_VALUES)
    count = min(np.bincount(codes, weights).min() for weights in _list_informative_weights(data))
    if count >= MIN_INFORMATIVE_ROWS or np.abs(to_floats(values)).max() > MAX_SHRUNKEN_MAGNITUDE:
        return unshrunken
    return FormDecision(Form.SHRUNKEN, FormReason.RARE_LEVEL, count=int(count))


def _list_informative_weights(data: EncodedDataset) -> list[FloatArray]:
    """Return each row's count for each kind of row without which an effect is not finite."""
    family, y = data.family, data.y
    counts = np.ones(data.n_rows)
    if data.weights is not None and family.has_known_scale and not family.has_rates(y):
        counts = data.weights
    if family.is_binary or family.has_trials:
        return [counts * y, counts * (1 - y)]
    if family.is_survival:
        return [y[:, 1]]
    if family.is_ordinal:
        return [counts * (y > y.min()), counts * (y < y.max())]
    if family.is_multiclass:
        return [counts * (y == code) for code in np.unique(y)]
    return [counts * (y > 0) if family.can_separate else counts]
