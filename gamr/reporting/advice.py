"""Descriptions of a search's diagnostics: the effects of its limit, and autocorrelation."""

from collections.abc import Iterator

from gamr._utils.text import format_count
from gamr.data.splitting import OutOfTime
from gamr.search.findings import ExcludedFeature
from gamr.search.result import SearchResult


def iter_limit_cost_notes(result: SearchResult) -> Iterator[str]:
    """Yield the score without the limit on concurvity, and the features that would add most."""
    if (cost := result.limit_cost) is None:
        return
    if cost.score <= result.score:
        if result.selected:
            yield "No higher score was found without the limit on concurvity, though one may exist."
        return
    yield (
        f"Without the limit on concurvity the score would be at least {cost.score:.4f} "
        f"({cost.score - result.score:+.4f}), with {format_count(len(cost.features), 'feature')}."
    )
    if cost.excluded:
        yield (
            "Of the features that the limit excludes, these would add most: "
            f"{', '.join(map(_format_excluded_feature, cost.excluded))}. "
            "A true cause is excluded too if it is correlated with a selected feature."
        )


def describe_base_overlap(result: SearchResult) -> str | None:
    """Return the note on what the base terms exclude, or on a limit that ignores them."""
    if any(term.base_concurvity for term in result.best.terms):
        return (
            "The limit on concurvity applied among the candidates only. The base concurvity of a "
            "term is the fraction of it that the base terms explain: where that is high, its curve "
            "depends on the form of the base."
        )
    # The failure message already has this note.
    return result.base_overlap.describe() if result.base_overlap and result.selected else None


def describe_autocorrelation(result: SearchResult) -> str | None:
    """Return the warning for ``result.autocorrelation``, if it has one."""
    if (autocorrelation := result.autocorrelation) is None:
        return None
    consequence = "too small, and noise may be selected" if autocorrelation > 0 else "unreliable"
    remedy = (
        "If the rows are in time order, score on the latest ones with holdout=OutOfTime() and "
        "the times as groups (--time). If they come in clusters, pass groups (--group)."
    )
    if isinstance(result.config.holdout, OutOfTime):
        remedy = "Rely on the held-out score, for which OutOfTime took the latest rows."
    return (
        f"The residuals are autocorrelated in the given row order ({autocorrelation:.2f} at lag "
        f"1), so p-values are {consequence}. For a time series with a gaussian target, model the "
        f"errors with correlation=gamr.AR1(time=...) (--ar1-time). {remedy}"
    )


def describe_serial_errors(result: SearchResult) -> str | None:
    """Return the note on the AR(1) errors of ``result``, if it has them."""
    if (correlation := result.config.model.correlation) is None:
        return None
    origin = "estimated before the search" if correlation.rho == "auto" else "as given"
    return (
        f"The errors are AR(1) with rho = {result.space.fit_options.rho:.3g}, {origin}. The score "
        "is that of the whitened rows."
    )


def _format_excluded_feature(item: ExcludedFeature) -> str:
    replaced = f" instead of {', '.join(item.replaces)}" if item.replaces else ""
    return f"{item.feature}{replaced} ({item.gain:+.4f}, concurvity {item.concurvity:.3f})"
