"""The Sphinx extension that links the names in Markdown code spans to their reference pages."""

from functools import cache

from docutils import nodes
from public_api import collect_public_names
from reference_pages import OUTPUT_DIRECTORY

from gamr.cli.main import main


@cache
def map_names_to_pages():
    """Return the name of the reference page for each spelling of a public name or command."""
    pages = {f"gamr {name}": f"command-{name}" for name in main.commands}
    for qualified_name in collect_public_names():
        pages[qualified_name] = qualified_name
        name = qualified_name.rpartition(".")[2]
        # One lowercase word, such as bam, may be R's function or a parameter's value instead.
        if not (name.isalpha() and name.islower()):
            pages[name] = qualified_name
    return pages


def link_code_spans(app, doctree):
    """Link each code span of ``doctree`` that is a public name, except in links and headings."""
    if not doctree["source"].endswith(".md"):
        return
    for span in list(doctree.findall(nodes.literal)):
        page = map_names_to_pages().get(span.astext())
        if page and isinstance(span.parent, nodes.paragraph):
            uri = app.builder.get_relative_uri(app.env.docname, f"{OUTPUT_DIRECTORY}/{page}")
            span.replace_self(nodes.reference("", "", span.deepcopy(), refuri=uri, internal=True))


def setup(app):
    """Register the extension with ``app``."""
    app.connect("doctree-read", link_code_spans)
    return {"parallel_read_safe": True}
