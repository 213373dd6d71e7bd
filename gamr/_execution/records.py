"""The stored form of the dataclasses in a checkpoint."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from typing import Any


@dataclass(frozen=True)
class ConvertedField:
    """An ``attribute`` that is stored as another type. None is stored without conversion."""

    attribute: str
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


@dataclass(frozen=True)
class RecordFormat:
    """The stored names of one dataclass, which are independent of its Python names.

    Attributes
    ----------
    tag : str
        The stored name of the type.
    record_type : type
        The dataclass. Its constructor takes the attributes as keyword arguments.
    fields : mapping
        For each stored key, the name of the attribute or a ConvertedField.
    """

    tag: str
    record_type: type
    fields: Mapping[str, str | ConvertedField]

    def extract_fields(self, record: Any) -> dict[str, Any]:
        """Return the attributes of ``record`` by stored key."""
        stored_values = {}
        for key, field in self.fields.items():
            if isinstance(field, str):
                stored_values[key] = getattr(record, field)
            else:
                value = getattr(record, field.attribute)
                stored_values[key] = None if value is None else field.encode(value)
        return stored_values

    def build_record(self, stored_values: Mapping[str, Any]) -> Any:
        """Return the record for ``stored_values``. A missing key gives the attribute's default."""
        attributes = {}
        for key, value in stored_values.items():
            field = self.fields[key]
            if isinstance(field, str):
                attributes[field] = value
            else:
                attributes[field.attribute] = None if value is None else field.decode(value)
        return self.record_type(**attributes)


def encode_records(value: Any, formats: Sequence[RecordFormat]) -> Any:
    """Replace each dataclass in ``value`` with a tagged dict, as specified by ``formats``."""
    if is_dataclass(value) and not isinstance(value, type):
        record_format = {item.record_type: item for item in formats}.get(type(value))
        if record_format is None:
            raise TypeError(f"formats has no RecordFormat for {type(value).__name__}.")
        items = record_format.extract_fields(value).items()
        fields = {key: encode_records(item, formats) for key, item in items}
        return {"record": record_format.tag, "fields": fields}
    if type(value) in (list, tuple):
        return type(value)(encode_records(item, formats) for item in value)
    return value


def decode_records(value: Any, formats: Sequence[RecordFormat]) -> Any:
    """Invert `encode_records`. Every dict in ``value`` must be a record in ``formats``."""
    if isinstance(value, dict):
        record_format = {item.tag: item for item in formats}[value["record"]]
        fields = {key: decode_records(item, formats) for key, item in value["fields"].items()}
        return record_format.build_record(fields)
    if type(value) in (list, tuple):
        return type(value)(decode_records(item, formats) for item in value)
    return value
