"""Conversion of the ``objects`` parameter: the Python data that a smooth's options refer to.

An object reaches R as a value, in the list ``objects`` of the formula's environment. The formula
holds only its name, so a user's labels are never parsed as code.
"""

import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from gamr._utils.text import format_list
from gamr._utils.typing import FloatArray
from gamr.data.columns import ALIAS, Column
from gamr.errors import InputError

type Objects = Mapping[str, Any] | None

OBJECT_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_.]*")


def parse_objects(objects: Objects) -> Mapping[str, Any]:
    """Validate the estimators' ``objects``."""
    if not isinstance(objects, Mapping | None):
        raise InputError(f"objects must be a dict from names to data, not {type(objects)}.")
    for name in objects or ():
        if not (isinstance(name, str) and OBJECT_NAME.fullmatch(name)) or ALIAS.search(name):
            raise InputError(
                f"objects has the key {name!r}. Use a name of ASCII letters, digits, dots and "
                "underscores that starts with a letter."
            )
    return objects or {}


def rename_alias_keys(value: Any, names: Mapping[str, str], columns: Iterable[Column]) -> Any:
    """Return the converted object ``value``, with each key that is an alias in ``names`` replaced.

    A dict whose keys are the levels of one of ``columns`` is unchanged.
    """
    level_sets = [set(map(str, column.levels)) for column in columns]

    def rename_item(item: Any) -> Any:
        if isinstance(item, Mapping) and set(item) not in level_sets:
            return {names.get(key, key): rename_item(part) for key, part in item.items()}
        return list(map(rename_item, item)) if isinstance(item, list) else item

    return rename_item(value)


@dataclass(slots=True)
class ObjectConverter:
    """Converts the object ``name`` to dicts, lists, strings and arrays, for one smooth.

    Attributes
    ----------
    columns : list of Column
        The variables of the smooth.
    region_columns : dict
        By alias, each factor whose regions the object defines, with a level for every region.
    """

    name: str
    columns: list[Column]
    region_columns: dict[str, Column] = field(default_factory=dict)

    def convert_value(self, value: Any, key: str) -> Any:
        """Convert ``value``. Its ``key`` in the enclosing list or call determines its meaning."""
        converters = {
            "nb": self._convert_neighbors,
            "polys": self._convert_polygons,
            "penalty": self._convert_penalty,
            "bnd": self._convert_boundary,
        }
        if key in converters:
            return converters[key](value)
        if value is None or isinstance(value, str):
            return value
        if isinstance(value, Mapping) and key == "pc":
            return {self._rename_key(k): self.convert_value(v, key) for k, v in value.items()}
        if isinstance(value, Mapping):
            return {str(k): self.convert_value(item, str(k)) for k, item in value.items()}
        if isinstance(value, list | tuple) and not all(isinstance(v, Real) for v in value):
            return [self.convert_value(item, key) for item in value]
        if isinstance(value, np.ndarray) and value.dtype.kind in "UO" and value.ndim == 1:
            return self.convert_value(value.tolist(), key)
        return self._convert_numbers(value)

    def _rename_key(self, key: Hashable) -> str:
        """Return the name in R of a constraint's ``key``. Only variables have names there."""
        aliases = (column.alias for column in self.columns if column.name == key)
        if (alias := next(aliases, None)) is None and not str(key).isdigit():
            raise InputError(
                f"The constraint objects[{self.name!r}] has the key {key!r}. Use the smooth's "
                "columns as keys, and integers for the entries that have no name in R."
            )
        return alias or f".unnamed{key}"

    def _convert_numbers(self, value: Any) -> Any:
        try:
            array = np.atleast_1d(value.toarray() if hasattr(value, "toarray") else value)
            if not array.size:
                return []
            return array if array.dtype == np.bool_ else array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"objects[{self.name!r}] contains a {type(value).__name__} that is not an array "
                "of numbers. Use numbers, strings, arrays, lists and dicts."
            ) from error

    def _convert_neighbors(self, value: Any) -> dict[str, list[str]]:
        neighbors = self._to_region_dict(value, "the list of its neighbors")
        labels = self._resolve_regions(neighbors)
        regions = list(labels.values())
        lookup = {label: label for label in regions} | labels
        if all(isinstance(region, str) for region in neighbors):  # Numbers are R's indices.
            lookup |= dict(enumerate(regions, 1))
        converted = {}
        for region, items in neighbors.items():
            adjacent = list(items) if is_list_like(items) else [items]
            if unknown := [i for i in adjacent if not isinstance(i, Hashable) or i not in lookup]:
                raise InputError(
                    f"objects[{self.name!r}] gives region {region!r} the neighbors "
                    f"{format_list(unknown)}, which are not among its keys. Add those regions."
                )
            # mgcv would count a region that is its own neighbor in the diagonal of the penalty.
            converted[labels[region]] = sorted({lookup[i] for i in adjacent} - {labels[region]})
        for region, adjacent in converted.items():
            if asymmetric := [other for other in adjacent if region not in converted[other]]:
                raise InputError(
                    f"objects[{self.name!r}] lists {asymmetric[0]!r} as a neighbor of {region!r}, "
                    "but not the reverse. List each pair in both directions, with labels of the "
                    "same type as the keys."
                )
        return converted

    def _convert_polygons(self, value: Any) -> dict[str, FloatArray]:
        polygons = self._to_region_dict(value, "the vertices of its polygon")
        labels = self._resolve_regions(polygons)
        return {labels[region]: self._convert_vertices(v) for region, v in polygons.items()}

    def _convert_vertices(self, value: Any) -> FloatArray:
        if isinstance(value, list | tuple) and value and np.ndim(value[0]) == 2:
            rings = [part for ring in value for part in (ring, [[np.nan, np.nan]])]
            value = np.vstack([self._convert_vertices(ring) for ring in rings[:-1]])
        vertices = np.asarray(self._convert_numbers(value), dtype=np.float64)
        if vertices.shape[1:] != (2,):
            raise InputError(
                f"objects[{self.name!r}] has a polygon of shape {vertices.shape}. Give one row "
                "for each vertex, and two columns."
            )
        return vertices

    def _convert_penalty(self, value: Any) -> dict[str, Any]:
        if isinstance(value, pd.DataFrame):
            if set(value.index) != set(value.columns):
                raise InputError(
                    f"The index and the columns of objects[{self.name!r}] must be the same regions."
                )
            regions, value = list(value.columns), value.loc[value.columns]
        else:
            regions = list(self._find_factor(()).levels)
        matrix = np.asarray(self._convert_numbers(value), dtype=np.float64)
        if matrix.shape != (len(regions),) * 2 or not np.allclose(matrix, matrix.T):
            raise InputError(
                f"objects[{self.name!r}] must be a symmetric matrix with a row for each of the "
                f"{len(regions):,} regions; its shape is {matrix.shape}. To include regions "
                "without data, pass a DataFrame with their labels as index and columns."
            )
        # mgcv orders the rows of an unlabeled matrix by R's collation, in which "10" precedes "2".
        return {".matrix": matrix, ".labels": list(self._resolve_regions(regions).values())}

    def _convert_boundary(self, value: Any) -> list[dict[str, Any]]:
        is_loop_list = isinstance(value, list | tuple) and all(
            isinstance(loop, Mapping) or np.ndim(loop) == 2 for loop in value
        )
        return [self._convert_loop(loop) for loop in (value if is_loop_list else [value])]

    def _convert_loop(self, loop: Any) -> dict[str, Any]:
        if not isinstance(loop, Mapping | pd.DataFrame):
            loop = dict(zip((c.name for c in self.columns), self._convert_vertices(loop).T))  # noqa: B905
        axes = [column for column in self.columns if column.name in loop]
        if len(axes) != 2:
            raise InputError(
                f"Each loop of the boundary objects[{self.name!r}] needs the coordinates of two of "
                f"the columns {format_list(c.name for c in self.columns)} under their names, but "
                f"has the keys {format_list(loop.keys())}."
            )
        # mgcv's in.out() reads the coordinates by position.
        converted = {column.alias: self._convert_numbers(loop[column.name]) for column in axes}
        if "f" in loop and all(column.name != "f" for column in axes):
            converted["f"] = self._convert_numbers(loop["f"])
        return converted

    def _to_region_dict(self, value: Any, description: str) -> dict[Hashable, Any]:
        if not isinstance(value, Mapping | pd.Series):
            raise InputError(
                f"objects[{self.name!r}] must be a dict from each region to {description}, not a "
                f"{type(value).__name__}."
            )
        return dict(value.items())

    def _find_factor(self, regions: Iterable[Hashable]) -> Column:
        """Return the smooth's factor that has the fewest levels outside ``regions``."""
        if not (factors := [column for column in self.columns if column.kind == "category"]):
            raise InputError(
                f"objects[{self.name!r}] describes regions, but its smooth has no categorical "
                "column. Write the column inside factor(), as in s(factor(district), bs = 'mrf')."
            )
        labels = set(map(str, regions))
        return min(factors, key=lambda column: len(set(map(str, column.levels)) - labels))

    def _resolve_regions(self, regions: Iterable[Hashable]) -> dict[Hashable, str]:
        """Return the label in R of each of ``regions``, and add those without data as levels."""
        regions = list(regions)
        column = self._find_factor(regions)
        known = {str(level): level for level in column.levels} | {v: v for v in column.levels}
        levels = {region: known.get(region, known.get(str(region), region)) for region in regions}
        if absent := sorted(set(column.levels) - set(levels.values()), key=str):
            raise InputError(
                f"Column {column.name!r} contains {format_list(absent)}, which objects"
                f"[{self.name!r}] lacks. Add those regions to it, or drop their rows."
            )
        added = [level for level in levels.values() if level not in known]
        self.region_columns[column.alias] = replace(
            column, levels=(*column.levels, *added), has_fixed_levels=True
        )
        return {region: str(level) for region, level in levels.items()}
