"""The R environment that holds a search's rows and caches their bases."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from gamr import _r
from gamr._utils.typing import FloatArray
from gamr.data.columns import EncodedValues, replace_aliases
from gamr.model.spec import CACHED_BASIS
from gamr.model.terms import SizedTerms, Term
from gamr.search.space import SearchSpace

type RReply = dict[str, Any]
type Theta = float | tuple[float, ...]


def to_theta(values: FloatArray) -> Theta:
    """Return R's vector ``values`` as a number if it has one element, and else as a tuple."""
    return float(values.item()) if values.size == 1 else tuple(values.tolist())


class RWorkspace:
    """Calls the functions in ``rscripts/search``. The rows are sent to R on first use."""

    def __init__(self, space: SearchSpace) -> None:
        self._space = space
        self._has_likelihood_score = space.family.has_likelihood_score

    def fit_model(
        self, sized_terms: SizedTerms, *, with_design: bool = False
    ) -> tuple[RReply, list[str]]:
        """Fit the model of ``sized_terms``, and return its statistics and R's warnings.

        With ``with_design``, the statistics of a fit by gam include its model matrix.
        """
        has_random_effects = any(not (term.is_in_base or term.min_edf) for term, _ in sized_terms)
        function = "fit_likelihood_subset" if self._has_likelihood_score else "fit_subset"
        return self._call_with_model(
            function, sized_terms, random_effects=has_random_effects, with_design=with_design
        )

    def compute_pearson_residuals(self, sized_terms: SizedTerms) -> FloatArray:
        """Fit the model of ``sized_terms``, and return the Pearson residual of each row."""
        residuals: FloatArray = self._call_with_model("compute_subset_residuals", sized_terms)[0]
        return residuals

    def build_term_basis(self, term: Term, k: int, values: EncodedValues | None = None) -> RReply:
        """Return the design and penalty of ``term`` at ``values``, by default at the rows."""
        reply: RReply = _r.call_capturing_warnings(
            "build_term_basis",
            search=self._handle,
            column=term.alias,
            k=k,
            term=term.format_for_r(k, CACHED_BASIS if values is None else ""),
            values=values,
        )[0]
        return reply

    def build_interaction_basis(self, term: Term) -> RReply:
        """Return the design and penalty of ``term``, which reads several columns."""
        reply: RReply = _r.call_capturing_warnings(
            "build_interaction_basis",
            translate=partial(replace_aliases, columns=self._space.data.columns),
            search=self._handle,
            formula=f"y ~ {term.format_for_r(0)}",
            label=term.r_label,
        )[0]
        return reply

    def build_base_basis(self, term: Term) -> RReply:
        """Return the design and penalty of ``term``, which is in the base formula."""
        formula = self._space.create_spec(()).formulas[0]
        reply: RReply = _r.call(
            "build_base_basis", search=self._handle, formula=formula, label=term.alias
        )
        return reply

    def linearize_family(self, eta: FloatArray | None, theta: Theta | None) -> RReply:
        """Return the working response, weights and deviance residuals at ``eta`` and ``theta``."""
        reply: RReply = _r.call_capturing_warnings(
            "linearize_likelihood" if self._has_likelihood_score else "linearize_family",
            search=self._handle,
            eta=eta,
            theta=np.array(theta) if isinstance(theta, tuple) else theta,
        )[0]
        return reply

    def estimate_theta(self, eta: FloatArray) -> tuple[Theta, float]:
        """Return theta at ``eta``: as `linearize_family` takes it, then as a family parameter.

        The second is NaN for a family with a likelihood score, whose theta is never fixed.
        """
        if self._has_likelihood_score:
            theta, _ = _r.call_capturing_warnings(
                "estimate_likelihood_theta", search=self._handle, eta=eta
            )
            return to_theta(theta), np.nan
        reply = _r.call_capturing_warnings("estimate_theta", search=self._handle, eta=eta)[0]
        return reply["working"].item(), reply["natural"].item()

    def _call_with_model(
        self, function: str, sized_terms: SizedTerms, **arguments: Any
    ) -> tuple[Any, list[str]]:
        spec = self._space.create_spec(sized_terms)
        # bam builds its bases on discretized columns, so it cannot use the cache.
        formulas = spec.format_formulas("" if spec.options.is_bam else CACHED_BASIS)
        return _r.call_capturing_warnings(
            function,
            translate=partial(replace_aliases, columns=self._space.data.columns),
            search=self._handle,
            formula=formulas[0] if len(formulas) == 1 else list(formulas),
            fitter=spec.options.fitter,
            settings=spec.options.r_arguments,
            **arguments,
        )

    @cached_property
    def _handle(self) -> _r.RObject:
        data, family = self._space.data, self._space.model_family
        handle: _r.RObject = _r.call(
            "create_search_workspace", data=data.values | data.response, family=family.to_r()
        )
        return handle
