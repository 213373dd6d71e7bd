"""JSON on standard output."""

import json
from collections.abc import Mapping
from math import isfinite
from typing import Any

import click
lazy import numpy as np
lazy import pandas as pd


def print_json(content: Mapping[str, Any]) -> None:
    """Print ``content``. A DataFrame becomes a list of rows, and a non-finite float is null."""
    click.echo(json.dumps(_convert_to_json_types(content), indent=2, allow_nan=False, default=str))


def _convert_to_json_types(value: Any) -> Any:
    match value:
        case pd.DataFrame():
            return _convert_to_json_types(value.to_dict("records"))
        case Mapping():
            return {key: _convert_to_json_types(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(_convert_to_json_types, value))
        case float():
            return float(value) if isfinite(value) else None
        case np.generic():
            return _convert_to_json_types(value.item())
    return None if value is pd.NA or value is pd.NaT else value
