"""The parts of a page, and their rendering. The templates escape all text."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from io import BytesIO
from numbers import Integral, Real
from typing import Any, ClassVar

import jinja2
import pandas as pd
lazy from matplotlib.figure import Figure

from gamr import _r
from gamr._utils.files import open_atomic
from gamr._utils.text import escape_control_characters, format_p_value
from gamr._utils.typing import PathLike
from gamr._version import __version__

DEFAULT_DECIMALS = 3
COLUMN_DECIMALS = {
    "score": 4,
    "holdout_score": 4,
    "gain": 4,
    "edf": 2,
    "n_features": 1,
    "seconds": 1,
}


@dataclass(frozen=True)
class Table:
    """A table of ``frame``; ``headings`` selects its columns and maps them to headings."""

    kind: ClassVar[str] = "table"
    frame: pd.DataFrame
    headings: Mapping[str, str] | None = None

    @property
    def columns(self) -> list[tuple[str, bool, list[str]]]:
        """Each column's heading, whether it is numeric, and its formatted cells."""
        headings = self.headings or {name: name.replace("_", " ") for name in self.frame}
        return [
            (heading, column.dtype.kind in "iuf", [_format_cell(name, value) for value in column])
            for name, heading in headings.items()
            if (column := self.frame.get(name)) is not None
        ]


@dataclass(frozen=True)
class Figures:
    """Figures by their alternative text. Narrow figures are laid out side by side."""

    kind: ClassVar[str] = "figures"
    figures: Mapping[str, Figure]

    @property
    def images(self) -> list[tuple[str, str, int]]:
        """Each figure's alternative text, its base64-encoded SVG, and its width in pixels."""
        images = []
        for description, figure in self.figures.items():
            figure.savefig(svg := BytesIO(), format="svg", dpi=150, metadata={"Date": None})
            width = round(100 * figure.get_figwidth())
            images.append((description, base64.b64encode(svg.getvalue()).decode(), width))
        return images


@dataclass(frozen=True)
class Code:
    """Preformatted text."""

    kind: ClassVar[str] = "code"
    text: str


@dataclass(frozen=True)
class Notes:
    """A bulleted list, which is omitted if ``items`` is empty."""

    kind: ClassVar[str] = "notes"
    items: Sequence[str]


type Part = str | Table | Figures | Code | Notes
"""A string is a paragraph."""
type Sections = dict[str, list[Part]]
"""The parts of each section, by heading."""


@dataclass(frozen=True)
class Page:
    """A page: ``header`` states the result, and ``sections`` give the evidence."""

    title: str
    header: Sequence[Part]
    sections: Mapping[str, Sequence[Part]] = field(default_factory=dict)
    badge: str | None = None

    def write(self, path: PathLike, record: str | None = None) -> None:
        """Write the page to ``path``. ``record`` is the study file that reproduces the result."""
        r_versions = (f"{name} {version[0]}" for name, version in _r.call("get_versions").items())
        versions = ", ".join([f"gamr {__version__}", *r_versions])
        html = _load_template("page.html").render(page=self, record=record, versions=versions)
        with open_atomic(path) as file:
            file.write(html.encode())


def render_fragment(*parts: Part) -> str:
    """Render ``parts`` without a stylesheet, for a notebook."""
    return _load_template("fragment.html").render(parts=parts)


def _format_cell(column_name: str, value: Any) -> str:
    if isinstance(value, tuple | list):
        return ", ".join(map(str, value)) or "none"
    if pd.isna(value):
        return ""
    if isinstance(value, Integral) or not isinstance(value, Real):
        return str(value)
    if column_name.endswith("p_value"):
        return format_p_value(float(value))
    if column_name == "estimate" and 0 < abs(float(value)) < 10**-DEFAULT_DECIMALS:
        return f"{value:.3g}"
    return f"{value:.{COLUMN_DECIMALS.get(column_name, DEFAULT_DECIMALS)}f}"


@cache
def _load_template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("gamr.reporting.html", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["escape_controls"] = escape_control_characters
    return environment.get_template(name)
