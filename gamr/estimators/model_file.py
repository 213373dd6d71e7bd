"""The mapping between an estimator's fitted state and the fields of a model file.

docs/reference/model-file.md documents the fields. Every key is a literal here and never derives
from a Python name, so renaming an attribute does not change the format. Every release must read all
earlier formats: read a new field with ``get`` and the value that older files imply. Readers ignore
unknown fields, so a field that changes predictions requires a new ``archive.FORMAT``.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gamr._utils.json_codec import from_json, to_json
from gamr.data.columns import Column
from gamr.data.missing import MissingValueEncoder
from gamr.data.series import AR1
from gamr.estimators.state import DEFAULT_TARGET_NAME, FitState
from gamr.model.families import restore_family
from gamr.model.fit_arguments import drop_row_arguments
from gamr.model.fitted import FittedModel
from gamr.model.inspection.row_removal import remove_training_rows
from gamr.model.inspection.times import DURATION, TimeMetadata
from gamr.model.spec import FitOptions, ModelSpec
from gamr.model.storage.extraction import extract_model_tree
from gamr.model.storage.stored_model import create_r_handle, get_model_tree, reject_unsafe_file
from gamr.model.storage.validation import check_model_fields
from gamr.prediction.archive import Archive, encode_archive
from gamr.prediction.storage import (
    PREDICTOR_TREE,
    SCORER_TREE,
    decode_column,
    decode_missing_rules,
    decode_schema,
    encode_column,
    encode_missing_rules,
    encode_scorer,
)
from gamr.prediction.vectors import TimeType

R_MODEL_MEMBER = "model.rds"
R_MODEL_TREE = "mgcv"
# A reader rejects a parameter that it does not know, so these are written only if they are set.
OPTIONAL_PARAMETERS = (
    "correlation",
    "matrices",
    "objects",
    "forms",
    "interactions",
    "joint",
    "prior_precision",
    "scale",
)

# As above, with the default of each, because their values need not have a truth value.
FITTER_PARAMETER_DEFAULTS = {
    "sp": None,
    "paraPen": None,
    "nei": None,
    "optimizer": None,
    "discrete": True,
    "fit_args": None,
}

type Fields = dict[str, Any]


def encode_model_file(parameters: Mapping[str, Any], state: FitState, include_data: bool) -> bytes:
    """Return the model file of an estimator's constructor ``parameters`` and fitted ``state``."""
    if not include_data:
        state = replace(state, model=remove_training_rows(state.model))
        parameters = drop_row_arguments(parameters)
    if correlation := parameters.get("correlation"):
        values = {"time": correlation.time, "groups": correlation.groups, "rho": correlation.rho}
        parameters = {**parameters, "correlation": values}
    fields = {
        "estimator": "regressor" if state.classes is None else "classifier",
        "parameters": _encode_values(
            {
                name: value
                for name, value in parameters.items()
                if (name not in OPTIONAL_PARAMETERS or value)
                and value is not FITTER_PARAMETER_DEFAULTS.get(name, ...)
            }
        ),
        "classes": to_json(state.classes),
        "input": {
            "names": list(state.schema.column_names),
            "is_frame": state.schema.is_frame,
            "has_feature_names": state.schema.has_feature_names,
            "target": state.target_name,
            "clocks": {
                name: _encode_time_metadata(metadata)
                for name, metadata in state.time_metadata.items()
            },
        },
        "source": dict(state.source),
        **({"strata": to_json(list(state.strata))} if state.strata else {}),
        **({"adjustment_only": list(state.adjustment_only)} if state.adjustment_only else {}),
        "model": _encode_model(state.model),
    }
    trees = {R_MODEL_TREE: get_model_tree(state.model)}
    return encode_archive(fields, trees | encode_scorer(state.scorer))


def decode_model_file(archive: Archive) -> tuple[dict[str, Any], FitState]:
    """Return the constructor parameters and the fitted state in ``archive``."""
    with archive.translate_errors(), reject_unsafe_file(archive.name):
        fields = archive.manifest
        inputs = fields["input"]
        is_classifier = {"regressor": False, "classifier": True}[fields["estimator"]]
        time_metadata = {
            name: _decode_time_metadata(example)
            for name, example in inputs.get("clocks", {}).items()
        }
        tree = (
            extract_model_tree(archive.read_bytes(R_MODEL_MEMBER))
            if fields["format"] == 1
            else archive.read_tree(R_MODEL_TREE)
        )
        state = FitState(
            model=_decode_model(
                fields["model"], tree, time_metadata if "clocks" in inputs else None
            ),
            schema=decode_schema(inputs),
            target_name=inputs.get("target", DEFAULT_TARGET_NAME),
            classes=from_json(fields["classes"]) if is_classifier else None,
            time_metadata=time_metadata,
            source=fields.get("source", {}),
            strata=tuple(from_json(fields["strata"])) if "strata" in fields else (),
            adjustment_only=tuple(fields.get("adjustment_only", ())),
        )
        check_model_fields(state.model)
        if archive.has_tree(SCORER_TREE):
            random_aliases = archive.read_tree(SCORER_TREE)["random_aliases"]
            state.model.restore_predictor(archive.read_tree(PREDICTOR_TREE), random_aliases)
        parameters = _decode_values(fields["parameters"])
        if values := parameters.get("correlation"):
            parameters["correlation"] = AR1(values["time"], values["groups"], values["rho"])
        return parameters, state


def _encode_model(model: FittedModel) -> Fields:
    family, options = model.family, model.spec.options
    return {
        "formulas": list(model.formulas),
        "family": family.name,
        "link": family.link,
        "family_parameters": _encode_values(dict(family.parameters)),
        "method": options.method,
        "select": bool(options.select),
        "gamma": float(options.gamma),
        "fitter": options.fitter,
        "scale": None if options.scale is None else float(options.scale),
        "prior_precision": float(options.prior_precision),
        "discrete": bool(options.discrete),
        "fit_arguments": _encode_values(options.arguments),
        "rho": options.rho,
        "knots": {alias: knots.tolist() for alias, knots in model.spec.knots.items()},
        "objects": _encode_values(model.spec.objects),
        "columns": [encode_column(column, model.ranges.get(column)) for column in model.columns],
        "has_offset": model.has_offset,
        "has_weights": model.has_weights,
        "rows": model.row_indices.tolist(),
        "index": to_json(model.index),
        "coefficients": _encode_series(model.coefficients),
        "edf": _encode_series(model.edf),
        "deviance": to_json(model.deviance),
        "null_deviance": to_json(model.null_deviance),
        "adjusted_r2": to_json(model.adjusted_r2),
        "gaps": encode_missing_rules(model.missing_encoder),
        "has_rows": model.has_training_data,
        "has_row_values": model.has_row_values,
        **({"interactions": list(map(list, model.interactions))} if model.interactions else {}),
    }


def _decode_model(
    fields: Fields, tree: Fields, time_metadata: Mapping[str, TimeMetadata] | None
) -> FittedModel:
    ranges = {
        _decode_column(column, time_metadata): column["range"] for column in fields["columns"]
    }
    spec = replace(_decode_spec(fields), objects=_decode_values(fields.get("objects", {})))
    return FittedModel(
        r_handle=create_r_handle(tree, spec.family),
        spec=spec,
        columns=tuple(ranges),
        ranges={column: (bounds[0], bounds[1]) for column, bounds in ranges.items() if bounds},
        has_offset=fields["has_offset"],
        has_weights=fields["has_weights"],
        row_indices=np.array(fields["rows"], dtype=np.intp),
        index=from_json(fields["index"]),
        coefficients=_decode_series(fields["coefficients"]),
        edf=_decode_series(fields["edf"]),
        deviance=from_json(fields["deviance"]),
        null_deviance=from_json(fields["null_deviance"]),
        adjusted_r2=from_json(fields["adjusted_r2"]),
        missing_encoder=decode_missing_rules(fields.get("gaps", {}), MissingValueEncoder),
        has_training_data=fields.get("has_rows", True),
        has_row_values=fields.get("has_row_values", True),
        interactions=tuple(map(tuple, fields.get("interactions", ()))),
    )


def _decode_spec(fields: Fields) -> ModelSpec:
    family_parameters = tuple(_decode_values(fields["family_parameters"]).items())
    family = restore_family(fields["family"], fields["link"], family_parameters)
    options = FitOptions(
        method=fields["method"],
        select=fields["select"],
        gamma=fields["gamma"],
        fitter=fields["fitter"],
        scale=fields.get("scale"),
        rho=fields.get("rho"),
        prior_precision=fields.get("prior_precision", 0.0),
        discrete=fields.get("discrete", True),
        arguments=_decode_values(fields.get("fit_arguments", {})),
    )
    knots = {alias: np.array(values, dtype=float) for alias, values in fields["knots"].items()}
    return ModelSpec.from_formulas(tuple(fields["formulas"]), family, options, knots)


def _decode_column(fields: Fields, time_metadata: Mapping[str, TimeMetadata] | None) -> Column:
    time_type: TimeType | None = None
    if fields["kind"] == "time" and time_metadata is not None:
        metadata = time_metadata.get(fields["name"])
        time_type = "naive" if metadata is None else "duration" if metadata == DURATION else "aware"
    return decode_column(fields, Column, time_type)


def _encode_time_metadata(metadata: TimeMetadata) -> Any:
    """Encode an example value of the type that ``metadata`` describes."""
    is_duration = metadata == DURATION
    return to_json(pd.Timedelta(0) if is_duration else pd.Timestamp("2000-01-01", tz=metadata))


def _decode_time_metadata(fields: Fields) -> TimeMetadata:
    example = from_json(fields)
    metadata: TimeMetadata = DURATION if isinstance(example, pd.Timedelta) else example.tz
    return metadata


def _encode_series(series: pd.Series) -> Fields:
    return {"names": list(series.index), "values": to_json(series.tolist())}


def _decode_series(fields: Fields) -> pd.Series:
    return pd.Series(from_json(fields["values"]), fields["names"], dtype=float)


def _encode_values(values: Mapping[str, Any]) -> Fields:
    return {name: to_json(value) for name, value in values.items()}


def _decode_values(fields: Fields) -> dict[str, Any]:
    return {name: from_json(value) for name, value in fields.items()}
