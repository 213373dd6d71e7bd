"""Derive from mgcv's model the fields from which `build_smooth_form` builds each smooth."""

from typing import Any, Protocol

import numpy as np


class ModelInR(Protocol):
    """A model that R holds, such as a `FittedModel`."""

    def call_r(self, function: str, /) -> Any:
        """Call gamr's R ``function`` with the model."""


def describe_smooths(model: ModelInR) -> list[dict[str, Any] | None]:
    """Return the fields of each smooth of ``model`` in mgcv's order, or None where it has no form.

    The fields are trees of dicts, lists, text, numbers, None and numeric arrays. Only those of an
    isotropic surface, or of a curve with a corner at each knot, hold training values, and none do
    after R's ``remove_knots``.
    """
    replies = model.call_r("describe_smooths")
    return [None if reply is None else _convert_smooth(reply) for reply in replies]


def _convert_smooth(reply: dict[str, Any]) -> dict[str, Any]:
    return {
        "label": reply["label"][0],
        "bases": [_convert_basis(basis) for basis in reply["bases"]],
        "weights": reply["weights"],
        "constant": reply["constant"].item(),
        "by": None if reply["by"] is None else reply["by"][0],
        "by_code": None if reply["by_code"] is None else reply["by_code"].item(),
        "levels": dict(reply["levels"]),
    }


def _convert_basis(reply: dict[str, Any]) -> dict[str, Any]:
    fields = reply | {"kind": reply["kind"][0]}
    if fields["kind"] == "piecewise":
        fields["center"] = reply["center"].item()
        fields["coefficients"] = np.array([matrix.T for matrix in reply["coefficients"]], order="C")
        fields.setdefault("period", None)
    elif fields["kind"] == "radial":
        parameters = dict(reply["kernel"])
        fields["kernel"] = parameters.pop("name")[0]
        fields["parameters"] = {name: value.item() for name, value in parameters.items()}
    return fields
