"""The result of ``explain``, as a table and as text."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from html import escape

import pandas as pd

from gamr._utils.text import escape_control_characters, format_count, join_names
from gamr.model.terms import TermRole
from gamr.search.concurvity_scope import is_in_scope
from gamr.search.constraints import ViolationKind
from gamr.search.diagnostics.causes import Cause
from gamr.search.diagnostics.scenario import SCENARIO_COLUMNS, Scenario
from gamr.search.diagnostics.spurious_concurvity import format_row_labels
from gamr.search.evaluation import Evaluation
from gamr.search.form_decision import FormDecision
from gamr.search.interaction_forms import InteractionDecision
from gamr.search.tuning import MIN_SUBSTITUTE_FRACTION

HEADLINES: dict[str, str] = {
    Cause.CHOSEN: "is chosen",
    Cause.KEPT: "is in because it is kept",
    Cause.TREATMENT: "is in because it is a treatment",
    Cause.CONFOUNDER: "is in for adjustment only, because it predicts the treatment",
    Cause.NEEDED_BY_PAIR: "is in because a pair needs it, and is not significant by itself",
    Cause.SCREENED_OUT: "is left out because the screening did not make it a candidate",
    Cause.REDUNDANT: "is left out as redundant",
    Cause.TOO_FEW_ROWS: "is left out because there are too few rows for this k",
    Cause.EXTREME_ROWS: "is left out because of extreme rows",
    Cause.MISSED: "was missed by the search",
}


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why one column, pair or joint term is selected or excluded.

    Attributes
    ----------
    feature : str
        The name of the column, pair or joint term.
    cause : str
        "chosen", "kept", "treatment", "confounder", "needed by pair", "set aside" or "screened
        out"; or the result of adding it: "redundant", "too few rows", "extreme rows", "not
        significant", "too little gain", "no fit", "max_features", "interactions", "lower score", or
        "missed" if that is feasible and better.
    scenarios : mapping
        The fits that `table` and `sentence` report, by name.
    rule : str
        The rule of the search.
    forms : mapping
        The ``form`` of each term of the column and the ``reason`` for it, by term label. Empty
        under the paper's rule.
    joint_term : str or None
        The name of the joint term that contains the column, which the other attributes describe.

    Examples
    --------
    >>> from gamr import HybridSearch
    >>> from gamr.datasets import make_concurvity
    >>> X, y = make_concurvity(100, random_state=0)
    >>> explanation = HybridSearch().fit(X[["X1", "X6"]], y).explain("X6")
    >>> explanation.feature, explanation.cause
    ('X6', 'chosen')
    """

    feature: str
    cause: str
    scenarios: Mapping[str, Scenario]
    rule: str
    forms: Mapping[str, FormDecision | InteractionDecision] = field(default_factory=dict)
    joint_term: str | None = None

    @property
    def table(self) -> pd.DataFrame:
        """One row for each term of each scenario."""
        rows = [(name, *row) for name, item in self.scenarios.items() for row in item.list_rows()]
        return pd.DataFrame(rows, columns=["scenario", *SCENARIO_COLUMNS]).astype({"k": "Int64"})

    @property
    def sentence(self) -> str:
        """The content of `table` as text."""
        if self.cause == Cause.SET_ASIDE:
            return f"{self.feature} was set aside: {self.scenarios['set aside'].infeasibility}."
        is_selected = self._candidate_name in self._best.features
        details = self._describe_selected() if is_selected else self._describe_excluded()
        subject = self.feature
        if self.joint_term:
            subject += f" is part of the joint term {self.joint_term}, which"
        headline = f"{subject} {HEADLINES.get(self.cause, 'is left out')}."
        return " ".join([headline, *details, *self._describe_forms()])

    def __repr__(self) -> str:
        return escape_control_characters(self.sentence)

    def _repr_html_(self) -> str:
        return f"<p>{escape(str(self))}</p>{self.table.to_html(index=False, na_rep='')}"

    @property
    def _candidate_name(self) -> str:
        return self.joint_term or self.feature

    @property
    def _best(self) -> Evaluation:
        return self.scenarios["selected"].evaluation

    def _describe_forms(self) -> Iterator[str]:
        for label, decision in self.forms.items():
            description = decision.describe()
            yield f"The term {label} is {description[0].lower()}{description[1:]}"

    def _describe_selected(self) -> Iterator[str]:
        dropped, alternative = self.scenarios["dropped"], self.scenarios.get("best without")
        pairs = join_names(self._list_other_features(self._best, dropped.evaluation))
        subject = f"it, and so without {pairs}," if pairs else "it"
        yield f"Without {subject} the score {self._describe_score_change(dropped.evaluation)}."
        if self.cause in (Cause.TREATMENT, Cause.CONFOUNDER):
            return
        if dropped.infeasibility:
            yield f"That set is not feasible: {dropped.infeasibility}."
        if alternative is None:
            yield "No feasible set was found without it."
            return
        substitutes = ", ".join(self._find_substitutes(alternative.evaluation))
        yield f"{substitutes} could replace it." if substitutes else "It has no substitute."
        yield self._describe_alternative("without", alternative)

    def _list_other_features(self, first: Evaluation, second: Evaluation) -> list[str]:
        """Return the features that ``first`` has and ``second`` lacks, except the explained one."""
        excluded = {self._candidate_name, *second.features}
        return [name for name in first.features if name not in excluded]

    def _find_substitutes(self, alternative: Evaluation) -> list[str]:
        """Return the new features of ``alternative``, if they carry the feature's information."""
        new_features = [name for name in alternative.features if name not in self._best.features]
        if not new_features or (combined := self.scenarios["put back"].evaluation).failure:
            return []
        dropped_score = self.scenarios["dropped"].evaluation.score
        gain = self._best.score - dropped_score
        recovered = alternative.score - dropped_score
        gain_reduction = gain - (combined.score - alternative.score)
        is_substitute = min(recovered, gain_reduction) >= MIN_SUBSTITUTE_FRACTION * gain
        return new_features if is_substitute else []

    def _describe_excluded(self) -> Iterator[str]:
        added = self.scenarios["added"]
        change = self._describe_score_change(added.evaluation)
        if parents := self._list_other_features(added.evaluation, self._best):
            yield f"A pair needs both main effects, so it also adds {join_names(parents)}."
        if replaced := self._list_other_features(self._best, added.evaluation):
            yield f"It would replace {join_names(replaced)}."
        if added.evaluation.failure:
            yield f"With it added there is no usable fit: {added.evaluation.failure}."
        elif added.infeasibility:
            conjunction = "but" if self._compute_score_change(added.evaluation) > 0 else "and"
            violations = self._describe_violations(added)
            yield f"With it added the score {change}, {conjunction} {violations}."
        else:
            yield f"With it added every limit is met, and the score {change}."
        if self.cause == Cause.SCREENED_OUT:
            return
        yield from self._describe_concurvity_scenarios()
        if alternative := self.scenarios.get("best with"):
            yield self._describe_alternative("with", alternative)
        else:
            yield "No feasible set was found with it."

    def _describe_violations(self, added: Scenario) -> str:
        """List the largest violation of each kind, and those of the feature itself."""
        descriptions, described_kinds = [], set[ViolationKind]()
        for violation in added.violations:
            if violation.kind in described_kinds and violation.term.feature != self._candidate_name:
                continue
            described_kinds.add(violation.kind)
            threshold = added.permutation_thresholds.get(violation.term.label)
            if violation.kind is ViolationKind.CONCURVITY and threshold is not None:
                descriptions.append(f"{violation} (shuffled columns reach {threshold:.3g})")
            else:
                descriptions.append(str(violation))
        return "; ".join(descriptions) or f"the set is too large: {added.infeasibility}"

    def _describe_concurvity_scenarios(self) -> Iterator[str]:
        if group := self.scenarios.get("smallest group"):
            yield self._describe_smallest_group(group)
        if without_rows := self.scenarios.get("without rows"):
            rows = format_row_labels(without_rows.excluded_rows)
            yield f"Without {rows} {_describe_outcome(without_rows)}."
        if smaller := self.scenarios.get("smaller k"):
            parameters = f"k={smaller.basis_size.k}"
            if smaller.basis_size.grow_k != self.scenarios["added"].basis_size.grow_k:
                parameters += " and grow_k=False"
            yield f"With {parameters}{' too' if without_rows else ''} {_describe_outcome(smaller)}."
        elif self.cause == Cause.TOO_FEW_ROWS:
            # A rule that chooses the forms also fixes each k, so no smaller one was fitted.
            advice = "more rows or fewer features."
            yield f"Use {advice}" if self.forms else f"No smaller k helps: use {advice}"

    def _describe_smallest_group(self, group: Scenario) -> str:
        names = [name for name in group.evaluation.features if name != self._candidate_name]
        violation = min(
            group.concurvity_violations, key=lambda v: v.term.feature != self._candidate_name
        )
        noun = "chosen feature" if set(names) <= set(self._best.features) else "feature"
        subject = f"{format_count(len(names), noun)} {'are' if names[1:] else 'is'}"
        has_base = any(term.role is TermRole.BASE for term in group.evaluation.terms)
        if has_base and is_in_scope(TermRole.BASE, group.constraints.concurvity_scope):
            subject = subject if names else "The base terms are"
            names.insert(0, "the base terms")
        evidence = f"beside {', '.join(names)} alone, {violation}"
        return f"{subject} enough to exceed the concurvity limit: {evidence}."

    def _compute_score_change(self, evaluation: Evaluation) -> float:
        """Return the score of ``evaluation`` less the best, both rounded as they are printed."""
        return round(evaluation.score, 4) - round(self._best.score, 4)

    def _describe_score_change(self, evaluation: Evaluation) -> str:
        if evaluation.failure:
            return "is unknown"
        if (change := self._compute_score_change(evaluation)) == 0:
            return f"stays at {evaluation.score:.4f}"
        direction = "rises" if change > 0 else "falls"
        return f"{direction} from {self._best.score:.4f} to {evaluation.score:.4f}"

    def _describe_alternative(self, preposition: str, alternative: Scenario) -> str:
        evaluation = alternative.evaluation
        is_better = evaluation.sort_key < self._best.sort_key and self.cause != Cause.KEPT
        advice = " and beats the answer: search with more restarts, or exactly" if is_better else ""
        return (
            f"The best set {'' if alternative.proven else 'found '}{preposition} it is "
            f"{', '.join(evaluation.features)}, which scores {evaluation.score:.4f}{advice}."
        )


def _describe_outcome(scenario: Scenario) -> str:
    reason = scenario.infeasibility
    feasibility = f"but {reason}" if reason else "and the set is feasible"
    return (
        f"the highest concurvity is {scenario.max_concurvity:.3g} and the score "
        f"{scenario.evaluation.score:.4f}, {feasibility}"
    )
