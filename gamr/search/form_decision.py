"""The record of the form that a rule gave a term, and of the reason for it."""

from dataclasses import dataclass
from enum import StrEnum

from gamr.model.forms import Form


class FormReason(StrEnum):
    """Why a term has its form."""

    NO_CURVATURE = "no curvature"
    CURVATURE = "curvature"
    CURVATURE_FEW_ROWS = "curvature, few rows"
    CURVATURE_OVERLAP = "curvature, overlap"
    COMPLEX_CURVE = "complex curve"
    VERY_COMPLEX_CURVE = "very complex curve"
    MONOTONE = "monotone"
    TWO_VALUES = "two values"
    FEW_LEVELS = "few levels"
    MANY_LEVELS = "many levels"
    RARE_LEVEL = "rare level"
    TREATMENT = "treatment"
    PREDICTS_TREATMENT = "predicts the treatment"


REASON_CLAUSES = {
    FormReason.NO_CURVATURE: "there is no strong evidence of curvature (p = {p_value:.2g})",
    FormReason.CURVATURE: "a line lacks fit (p = {p_value:.2g})",
    FormReason.CURVATURE_FEW_ROWS: (
        "a line lacks fit (p = {p_value:.2g}), and {count:,} rows are too few for a larger basis"
    ),
    FormReason.CURVATURE_OVERLAP: (
        "a line lacks fit (p = {p_value:.2g}), and a larger basis would have concurvity "
        "{concurvity:.2f} with the strongest other features"
    ),
    FormReason.COMPLEX_CURVE: "a small smooth lacks fit (p = {p_value:.2g})",
    FormReason.VERY_COMPLEX_CURVE: "a smooth of the usual size lacks fit (p = {p_value:.2g})",
    FormReason.MONOTONE: "it is constrained to be monotone",
    FormReason.TWO_VALUES: "it has two values",
    FormReason.FEW_LEVELS: "it has only {count:,} levels, none of them rare",
    FormReason.MANY_LEVELS: "it has {count:,} levels",
    FormReason.RARE_LEVEL: "the number of informative rows in its rarest level is {count:,}",
    FormReason.TREATMENT: "it is a treatment, whose effect is not shrunken",
    FormReason.PREDICTS_TREATMENT: "it predicts the treatment, whose effect a penalty would bias",
}
FORM_PHRASES = {
    Form.LINE: "A line",
    Form.SMOOTH: "A smooth with k = {k}",
    Form.LOG_LINE: "A line in the logarithm",
    Form.LOG_SMOOTH: "A smooth of the logarithm with k = {k}",
    Form.FACTOR: "One effect for each level",
    Form.SHRUNKEN: "Shrunken towards no effect",
    Form.UNPENALIZED_SMOOTH: "An unpenalized smooth with k = {k}",
    Form.UNPENALIZED_LOG_SMOOTH: "An unpenalized smooth of the logarithm with k = {k}",
}
LOGARITHM_SENTENCE = (
    " The column has skewness {skewness:.1f}, and a line fits its logarithm better than its values."
)


@dataclass(frozen=True, slots=True)
class FormDecision:
    """The ``form`` of one term, with the ``reason`` and its figures, which are None if unused.

    Attributes
    ----------
    k : int or None
        The basis size of a smooth.
    p_value : float or None
        That of the lack-of-fit test that decided.
    concurvity : float or None
        The worst concurvity that a larger basis would have.
    count : int or None
        The number of rows, levels or informative rows that decided.
    skewness : float or None
        That of a column whose logarithm is used.
    """

    form: Form
    reason: FormReason
    k: int | None = None
    p_value: float | None = None
    concurvity: float | None = None
    count: int | None = None
    skewness: float | None = None

    def describe(self) -> str:
        """Return the form and the reason for it, in one or two sentences."""
        template = f"{FORM_PHRASES[self.form]}, because {REASON_CLAUSES[self.reason]}."
        return (template + LOGARITHM_SENTENCE * self.form.is_logarithmic).format(
            k=self.k,
            p_value=self.p_value,
            concurvity=self.concurvity,
            count=self.count,
            skewness=self.skewness,
        )
