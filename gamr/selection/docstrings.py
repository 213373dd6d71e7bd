"""Inherited numpydoc entries and an example, so that ``help()`` fully describes each method."""

import re
from inspect import cleandoc

INHERITED_SECTIONS = ("Parameters", "Attributes")
SECTION_HEADING = re.compile(r"^(\w[\w ]*)\n-+\n", re.MULTILINE)
# An entry starts at an unindented line; its description is indented.
ENTRY_BOUNDARY = re.compile(r"\n(?=\S)")
EXAMPLE_TEMPLATE = """\
>>> from gamr.datasets import make_concurvity
>>> X, y = make_concurvity(100, random_state=0)
>>> selector = {name}(max_features=2, random_state=0).fit(X[["X1", "X5", "X6"]], y)
>>> list(selector.transform(X).columns) == selector.selected_
True"""


def inherit_docstring_entries(cls: type, root: type) -> None:
    """Add to the docstring of `cls` the entries of its base classes, up to and including `root`.

    A subclass's entry overrides an inherited entry of the same name. A docstring without an
    Examples section gets ``EXAMPLE_TEMPLATE``.
    """
    if not cls.__doc__:
        return
    summary, sections = _split_sections(cls.__doc__)
    hierarchy = [base for base in cls.__mro__ if issubclass(base, root)]
    merged = {title: _merge_entries(hierarchy, title) for title in INHERITED_SECTIONS}
    merged["Examples"] = sections.get("Examples", EXAMPLE_TEMPLATE.format(name=cls.__name__))
    merged |= {title: body for title, body in sections.items() if title not in merged}
    blocks = (f"{title}\n{'-' * len(title)}\n{body}" for title, body in merged.items() if body)
    cls.__doc__ = "\n\n".join([summary, *blocks])


def _split_sections(docstring: str) -> tuple[str, dict[str, str]]:
    summary, *parts = (part.strip() for part in SECTION_HEADING.split(cleandoc(docstring)))
    return summary, dict(zip(parts[::2], parts[1::2], strict=True))


def _merge_entries(hierarchy: list[type], title: str) -> str:
    entries: dict[str, str] = {}
    for cls in hierarchy:
        body = _split_sections(cls.__doc__ or "")[1].get(title, "")
        for entry in filter(None, ENTRY_BOUNDARY.split(body)):
            entries.setdefault(entry.split()[0], entry)
    return "\n".join(entries.values())
