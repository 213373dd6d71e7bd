"""The ``--json`` object of ``gamr select``. Its keys are a documented format."""

from collections.abc import Sequence
from typing import Any

from gamr.model.metrics import Calibration
from gamr.search.findings import (
    BaseOverlap,
    EffectCheck,
    Estimate,
    HoldoutResult,
    LimitCost,
    SpuriousConcurvity,
)
from gamr.search.result import SearchResult
lazy from gamr.search.diagnostics.explanation import Explanation


def serialize_search_result(
    result: SearchResult, explanations: Sequence[Explanation]
) -> dict[str, Any]:
    """Map ``result`` and ``explanations`` to their JSON keys."""
    return {
        "selected": result.selected,
        "interactions": result.interactions,
        "joint": result.joint,
        "screening": _serialize_screening(result),
        "rule": result.rule,
        "score": result.score,
        "proven": result.proven,
        "upper_bound": result.upper_bound,
        "holdout": _serialize_holdout(result.holdout),
        "family": result.family.name,
        "link": result.family.link,
        "fitter": result.fitter,
        "terms": result.tabulate_terms(),
        "treatment_effect": result.treatment_effect,
        "adjusted_for": result.adjusted_for,
        "alternatives": [
            {"features": evaluation.features, "score": evaluation.score}
            for evaluation in result.feasible[1:]
        ],
        "n_rows": result.n_rows,
        "n_incomplete": result.n_incomplete,
        "n_judged": len(result.evaluations),
        "artefacts": list(map(_serialize_spurious_concurvity, result.artefacts)),
        "explanations": list(map(_serialize_explanation, explanations)),
        "set_aside": result.set_aside,
        "separating": result.separating,
        "near_separation": result.near_separation,
        "autocorrelation": result.autocorrelation,
        "rho": None if (series := result.space.data.series) is None else series.rho,
        "limit_cost": _serialize_limit_cost(result.limit_cost),
        "base_overlap": _serialize_base_overlap(result.base_overlap),
        "effect_check": _serialize_effect_check(result.effect_check),
        "warnings": result.best.warnings,
        "failure": result.failure,
    }


def _serialize_screening(result: SearchResult) -> dict[str, Any] | None:
    if not result.config.interactions:
        return None
    return {"n_pairs": result.screened_pair_count, "candidates": result.candidate_interactions}


def _serialize_holdout(holdout: HoldoutResult | None) -> dict[str, Any] | None:
    if holdout is None:
        return None
    return {
        "score": holdout.score,
        "selected": holdout.selected,
        "n_train": holdout.n_train,
        "n_test": holdout.n_test,
        "n_unseen": holdout.n_unseen,
        "calibration": _serialize_calibration(holdout.calibration),
    }


def _serialize_limit_cost(cost: LimitCost | None) -> dict[str, Any] | None:
    if cost is None:
        return None
    return {
        "score": cost.score,
        "features": cost.features,
        "excluded": [
            {
                "feature": item.feature,
                "gain": item.gain,
                "concurvity": item.concurvity,
                "replaces": item.replaces,
            }
            for item in cost.excluded
        ],
    }


def _serialize_base_overlap(overlap: BaseOverlap | None) -> dict[str, Any] | None:
    if overlap is None:
        return None
    return {"features": overlap.features, "excludes_all": overlap.excludes_all}


def _serialize_effect_check(check: EffectCheck | None) -> dict[str, Any] | None:
    if check is None:
        return None

    def serialize_interval(item: Estimate) -> dict[str, float]:
        return {"estimate": item.estimate, "lower": item.lower, "upper": item.upper}

    shifts = [
        {
            "term": shift.term,
            "features": shift.features,
            "shift": shift.shift,
            "share_outside": shift.share_outside,
            "flagged": shift.flagged,
            "put_back": shift.put_back,
            "contrasts": [
                {
                    "feature": item.feature,
                    "contrast": item.contrast,
                    "selected": serialize_interval(item.selected),
                    "augmented": serialize_interval(item.augmented),
                }
                for item in shift.contrasts
            ],
        }
        for shift in check.shifts
    ]
    return {"shifts": shifts, "unchecked": check.unchecked, "failure": check.failure}


def _serialize_calibration(calibration: Calibration | None) -> dict[str, Any] | None:
    if calibration is None:
        return None
    return {
        "brier": calibration.brier,
        "gini": calibration.gini,
        "ks": calibration.ks,
        "bands": [
            {"n_rows": band.row_count, "predicted": band.predicted, "observed": band.observed}
            for band in calibration.bands
        ],
    }


def _serialize_spurious_concurvity(spurious: SpuriousConcurvity) -> dict[str, Any]:
    return {
        "feature": spurious.feature,
        "concurvity": spurious.concurvity,
        "n_rows": spurious.n_rows,
        "rows": spurious.rows,
        "chance": spurious.chance,
        "k": spurious.k,
    }


def _serialize_explanation(explanation: Explanation) -> dict[str, Any]:
    return {
        "feature": explanation.feature,
        "cause": explanation.cause,
        "sentence": explanation.sentence,
        "forms": {label: item.form.value for label, item in explanation.forms.items()},
        "table": explanation.table,
    }
