"""The study file parser. Scalars stay strings, so a column named "no" or 1.10 is not converted."""

import json
from pathlib import Path
from typing import Any

import yaml

from gamr.errors import InputError

# Bounds the parsing time; a study that names 1,000 columns is far smaller.
MAX_BYTES = 200_000
# The deepest valid structure: setting, then a column or a list, then a list of values.
MAX_DEPTH = 3
_NULL_LITERALS = ("", "~", "null")


def read_study_file(path: Path) -> dict[str, Any]:
    """Return the settings in a YAML file, or in the record of a JSON result."""
    try:
        content = path.read_bytes()
        if path.suffix.lower() == ".json":
            result = json.loads(content)
            record = result.get("record", result) if isinstance(result, dict) else result
            content = yaml.safe_dump(record).encode()
        if len(content) > MAX_BYTES:
            raise InputError(
                f"A study may have {MAX_BYTES:,} bytes, and this has {len(content):,}."
            )
        _check_aliases_and_depth(content)
        settings = _convert_node(yaml.compose(content, yaml.BaseLoader))
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror}.") from error
    except (yaml.YAMLError, json.JSONDecodeError, UnicodeError, RecursionError) as error:
        detail = " ".join(str(error).split())
        raise InputError(f"The file is not valid YAML or JSON: {detail}") from error
    if not isinstance(settings, dict):
        raise InputError("A study must be a mapping of keys and values, such as 'command: select'.")
    return {key.replace("-", "_"): value for key, value in settings.items() if value is not None}


def _check_aliases_and_depth(content: bytes) -> None:
    """Reject aliases and deep nesting, with which a small file can take unbounded resources."""
    depth = 0
    for event in yaml.parse(content, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH or isinstance(event, yaml.AliasEvent):
            raise InputError(
                f"Line {event.start_mark.line + 1} has an alias, or more than {MAX_DEPTH} levels "
                "of nesting. Write each value explicitly."
            )


def _convert_node(node: Any) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [
            _convert_node(item) if isinstance(item, yaml.SequenceNode) else _convert_scalar(item)
            for item in node.value
        ]
    if not isinstance(node, yaml.MappingNode):
        is_null = node is None or (not node.style and node.value in _NULL_LITERALS)
        return None if is_null else node.value
    mapping: dict[str, Any] = {}
    for key_node, value_node in node.value:
        if (key := _convert_scalar(key_node)) in mapping:
            raise InputError(f"Line {key_node.start_mark.line + 1} repeats {key!r}. Give it once.")
        mapping[key] = _convert_node(value_node)
    return mapping


def _convert_scalar(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise InputError(
            f"Line {node.start_mark.line + 1} needs a scalar value. Quote a name that contains "
            "brackets or a colon."
        )
    return str(node.value)
