"""The description of the form of a pair or joint term, for ``terms_`` and ``explain``."""

from dataclasses import dataclass

from gamr.model.interactions import InteractionForm, MultiColumnTerm
from gamr.model.terms import Term
from gamr.search.form_decision import FormDecision
from gamr.search.space import SearchSpace

DESCRIPTIONS = {
    InteractionForm.TENSOR: "A tensor product interaction, because both columns are numeric.",
    InteractionForm.DIFFERENCE_SMOOTHS: (
        "A difference curve for each level, because the columns are a smooth and a factor."
    ),
    InteractionForm.VARYING_SLOPE: (
        "A difference curve, because one column is a smooth and the other has two values."
    ),
    InteractionForm.SLOPES: (
        "A shrunken slope for each level, because the columns are a line and a factor."
    ),
    InteractionForm.PRODUCT: "A product, because one column is a line and the other is binary.",
    InteractionForm.CELLS: "A shrunken effect for each cell, because both columns are factors.",
    InteractionForm.SURFACE: "One surface, which includes the main effects of its columns.",
}


@dataclass(frozen=True, slots=True)
class InteractionDecision:
    """The ``form`` of a term of several columns, which follows from the forms of those."""

    form: InteractionForm

    def describe(self) -> str:
        """Return the form and the reason for it, as a sentence."""
        return DESCRIPTIONS[self.form]


def find_form_decision(space: SearchSpace, term: Term) -> FormDecision | InteractionDecision | None:
    """Return the form of ``term``; None unless the rule of ``space`` chose it."""
    if space.form_decisions and isinstance(term, MultiColumnTerm):
        return InteractionDecision(term.form)
    return space.form_decisions.get(term.name)
