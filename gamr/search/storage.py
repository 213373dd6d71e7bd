"""The keys and records of evaluations in a format-1 checkpoint.

Every string here is stored or hashed in users' files, so none of them may change.
"""

import re

from gamr._execution.hashing import compute_digest
from gamr._execution.records import ConvertedField, RecordFormat
from gamr.model.terms import TermRole
from gamr.search.basis_size import BasisSizePolicy
from gamr.search.concurvity_scope import ALL_TERMS
from gamr.search.evaluation import Dispersion, Evaluation, Failure, FailureKind, TermResult
from gamr.search.space import SearchSpace

EVALUATION_KEY_PREFIX = "verdict"
FIT_STEP_KEY_PREFIX = "step"

# Format 1 stores only the message of a failure.
FAILURE_PATTERNS = {
    FailureKind.TOO_MANY_COEFFICIENTS: r"it has [\d,]+ coefficients for ",
    FailureKind.MGCV_ERROR: "mgcv could not fit it: ",
    FailureKind.NUMERICAL_DEFECT: "its fit is numerically unusable: ",
    FailureKind.NON_FINITE_SCORE: "its score is not finite",
    FailureKind.SEPARATION: "it separates the classes perfectly",
}

# Checkpoints from before the allow-list of row compression have wrong evaluations for base formulas
# with these terms. Such formulas have a longer key, so that those evaluations are not restored.
REKEYED_BASE_PATTERN = r"\bt2\(|\b(id|sp) *="


def decode_failure(message: str) -> Failure:
    """Return the failure that was stored as ``message``."""
    for kind, pattern in FAILURE_PATTERNS.items():
        if re.match(pattern, message):
            return Failure(kind, message)
    raise ValueError(f"The stored failure {message!r} matches none of FAILURE_PATTERNS.")


RECORD_FORMATS = (
    RecordFormat(
        "Verdict",
        Evaluation,
        {
            "subset": "subset",
            "features": "features",
            "score": "score",
            "terms": "terms",
            "failure": ConvertedField("failure", encode=str, decode=decode_failure),
            "warnings": "warnings",
            "dispersion": "dispersion",
        },
    ),
    RecordFormat(
        "TermResult",
        TermResult,
        {
            "feature": "feature",
            "column": "column",
            "label": "label",
            "role": ConvertedField("role", encode=str, decode=TermRole),
            "k": "k",
            "edf": "edf",
            "p_value": "p_value",
            "gain": "gain",
            "worst": "worst",
            "observed": "observed",
            "estimate": "estimate",
            "base_concurvity": "base_concurvity",
        },
    ),
    RecordFormat("Dispersion", Dispersion, {"theta": "theta", "scale": "scale"}),
)


def compute_evaluator_key(
    space: SearchSpace,
    basis_size: BasisSizePolicy,
    compute_gains: bool,
    concurvity_scope: str = ALL_TERMS,
) -> tuple[object, ...]:
    """Return everything that an evaluation depends on, besides its subset and basis sizes."""
    terms = [
        (term.name, term.alias, term.monotonicity and term.monotonicity.value)
        for candidate in space.candidates
        for term in candidate.terms
    ]
    data, options = space.data, space.fit_options
    space_digest = compute_digest(
        (data.family.name, data.family.link, *space.requested_family.parameters),
        "bam" if options.is_bam else options.method,
        space.base_formula,
        terms,
        data.values,
        data.response,
    )
    key = space_digest, basis_size.k, basis_size.grow_k, not compute_gains, *space.rule_key
    if concurvity_scope != ALL_TERMS:
        key = *key, concurvity_scope
    if space.adjustment is not None:
        key = (
            *key,
            [(name, item.form.value, item.k) for name, item in space.adjustment.forms.items()],
        )
    if space.column_candidates:
        key = *key, space.feature_names, space.composition.screened_count
    if data.series is not None:
        key = *key, data.series.rho
    return (*key, "uncompressed") if re.search(REKEYED_BASE_PATTERN, space.base_formula) else key
