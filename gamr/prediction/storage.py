"""The trees of a model file from which a `Scorer` is restored.

Every key is a literal, so renaming an attribute does not change the format.
"""

from collections.abc import Mapping
from typing import Any

from gamr._utils.json_codec import from_json, to_json
from gamr.prediction.archive import Archive
from gamr.prediction.columns import InputColumn
from gamr.prediction.encoding import RowEncoder
from gamr.prediction.missing import MissingValueRules
from gamr.prediction.predictor import Predictor
from gamr.prediction.scorer import Scorer
from gamr.prediction.tables import InputSchema
from gamr.prediction.trees import Tree

SCORER_TREE, PREDICTOR_TREE = "scorer", "predictor"


def encode_scorer(scorer: Scorer) -> dict[str, Tree]:
    """Return the trees that hold what ``scorer`` needs beyond a model file's manifest."""
    encoder = scorer.encoder
    fields = {
        "estimator": scorer.estimator_name,
        "is_ordinal": scorer.is_ordinal,
        "direction": scorer.direction,
        "target_names": scorer.target_names,
        "time_types": {column.alias: column.time_type for column in encoder.columns},
        "random_aliases": sorted(encoder.random_aliases),
        "offset_aliases": sorted(encoder.offset_aliases),
        "index_column": encoder.index_column,
        "family_count": encoder.family_count,
    }
    return {SCORER_TREE: fields, PREDICTOR_TREE: scorer.predictor.to_fields()}


def decode_scorer(archive: Archive) -> Scorer:
    """Return the scorer in ``archive``, which has the trees of `encode_scorer`."""
    with archive.translate_errors():
        manifest, fields = archive.manifest, archive.read_tree(SCORER_TREE)
        model = manifest["model"]
        columns = [
            decode_column(column, InputColumn, fields["time_types"][column["alias"]], True)
            for column in model["columns"]
        ]
        encoder = RowEncoder(
            columns=tuple(columns),
            ranges={
                column["alias"]: (float(column["range"][0]), float(column["range"][1]))
                for column in model["columns"]
                if column["range"]
            },
            has_offset=model["has_offset"],
            missing_rules=decode_missing_rules(model["gaps"], MissingValueRules, True),
            random_aliases=frozenset(fields["random_aliases"]),
            offset_aliases=frozenset(fields["offset_aliases"]),
            index_column=fields["index_column"],
            family_count=fields["family_count"],
        )
        return Scorer(
            estimator_name=fields["estimator"],
            schema=decode_schema(manifest["input"]),
            encoder=encoder,
            predictor=Predictor(archive.read_tree(PREDICTOR_TREE)),
            classes=from_json(manifest["classes"]),
            is_ordinal=fields["is_ordinal"],
            direction=fields["direction"],
            target_names=tuple(fields["target_names"]),
        )


def decode_schema(fields: Mapping[str, Any]) -> InputSchema:
    """Return the schema in ``fields``, the manifest's "input"."""
    return InputSchema(tuple(fields["names"]), fields["is_frame"], fields["has_feature_names"])


def encode_column(column: InputColumn, bounds: tuple[float, float] | None) -> dict[str, Any]:
    """Return the manifest's fields for ``column``, whose training range is ``bounds``."""
    return {
        "name": column.name,
        "alias": column.alias,
        "label": column.label,
        "kind": column.kind,
        "levels": to_json(list(column.levels)),
        "ordered": column.ordered,
        "range": bounds,
        "members": list(column.members),
        "has_fixed_levels": column.has_fixed_levels,
    }


def decode_column[T: InputColumn](
    fields: Mapping[str, Any], column_class: type[T], time_type: Any, plain_times: bool = False
) -> T:
    """Return the ``column_class`` in ``fields``. ``plain_times`` is as for `from_json`."""
    return column_class(
        name=fields["name"],
        alias=fields["alias"],
        label=fields["label"],
        kind=fields["kind"],
        levels=tuple(from_json(fields["levels"], plain_times=plain_times)),
        ordered=fields["ordered"],
        time_type=time_type,
        members=tuple(fields.get("members", ())),
        has_fixed_levels=fields.get("has_fixed_levels", False),
    )


def encode_missing_rules(rules: MissingValueRules) -> dict[str, Any]:
    """Return the manifest's fields for ``rules``."""
    return {
        "special": to_json(rules.special_values),
        "fills": to_json(rules.imputation_values),
        "indicators": to_json(rules.indicators),
    }


def decode_missing_rules[T: MissingValueRules](
    fields: Mapping[str, Any], rules_class: type[T], plain_times: bool = False
) -> T:
    """Return the ``rules_class`` in ``fields``. ``plain_times`` is as for `from_json`."""

    def decode_mapping(key: str) -> Any:
        return from_json(fields[key], plain_times=plain_times) if key in fields else {}

    return rules_class(
        special_values=decode_mapping("special"),
        imputation_values=decode_mapping("fills"),
        indicators=decode_mapping("indicators"),
    )
