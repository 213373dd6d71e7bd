"""The interface of a rule, and the paper's rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from gamr.data.dataset import Dataset
from gamr.model.forms import Form, apply_form
from gamr.model.terms import DEFAULT_K, ColumnTerm, Smooth, Term
from gamr.search.config import SearchConfig
from gamr.search.encoded_dataset import EncodedDataset
from gamr.search.form_decision import FormDecision
from gamr.search.rules.serial import resolve_rho
from gamr.search.space import SearchSpace


@dataclass(frozen=True)
class Rule:
    """Turns the default terms of a table into the space that is searched.

    That space supplies the terms with their basis sizes, the objective, the significance limit and
    the options of every fit. This class is the paper's rule, which `SearchSpace` itself implements.
    """

    transforms_far_tails: ClassVar[bool] = False
    """Whether `adapt_space` takes the logarithm of a column for which ``has_far_tail`` holds."""

    @classmethod
    def from_config(cls, config: SearchConfig) -> Self:
        """Return the rule with the parameters in ``config`` that it depends on."""
        return cls()

    def resolve_groups(
        self, dataset: Dataset, config: SearchConfig, splitters: Sequence[object]
    ) -> tuple[Self, bool]:
        """Return the rule for ``dataset.groups``, and whether they get a random intercept.

        ``splitters`` are all the holdout and sampling parameters that read those groups.
        """
        return self, False

    def adapt_space(self, space: SearchSpace) -> SearchSpace:
        """Return the space to search, given that of `build_search_space`."""
        return _remove_confounder_penalties(resolve_rho(space, DEFAULT_K))


def apply_decision(term: ColumnTerm, decision: FormDecision, data: EncodedDataset) -> ColumnTerm:
    """Return the default ``term`` of a column in ``data``, in the form and size of ``decision``."""
    term = apply_form(term, decision.form, data.values[term.alias])
    return replace(term, fixed_k=decision.k) if isinstance(term, Smooth) else term


def _remove_confounder_penalties(space: SearchSpace) -> SearchSpace:
    """Give an unpenalized smooth to each column that predicts a treatment non-linearly."""
    if (adjustment := space.adjustment) is None:
        return space

    def replace_term(term: Term) -> Term:
        required = adjustment.forms.get(term.name)
        if not (isinstance(term, Smooth) and required and required.form is not Form.LINE):
            return term
        # The paper's rule takes no logarithm.
        return apply_decision(term, replace(required, form=Form.UNPENALIZED_SMOOTH), space.data)

    candidates = (
        replace(candidate, terms=tuple(map(replace_term, candidate.terms)))
        for candidate in space.candidates
    )
    return replace(space, candidates=tuple(candidates))
