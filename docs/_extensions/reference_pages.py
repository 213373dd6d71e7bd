"""The Sphinx extension that writes one reference page for each public name and each command."""

import inspect
import re
from pathlib import Path

import click
from numpydoc.xref import DEFAULT_LINKS
from public_api import collect_members, collect_public_names, collect_result_classes

from gamr.cli.main import main

OUTPUT_DIRECTORY = Path("reference", "generated")
# The title and the introduction of each list page, by document name.
CATEGORIES = {
    "classes": ("Searches and models", "Import these classes from ``gamr``."),
    "functions": ("Functions", "Import these functions from ``gamr``."),
    "results": ("Results", "Functions and methods return these objects. Do not import them."),
    "selection": ("Other selection methods", "Import these classes from ``gamr.selection``."),
    "datasets": ("Data sets", "Import these functions from ``gamr.datasets``."),
    "errors": ("Errors and warnings", "Import these classes from ``gamr``."),
}


def format_heading(title, underline="="):
    """Return ``title`` as a reStructuredText heading."""
    return f"{title}\n{underline * len(title)}\n\n"


def format_object_page(qualified_name, value):
    """Return the page of the class or function ``value``."""
    module, _, name = qualified_name.rpartition(".")
    page = f"{format_heading(name)}.. currentmodule:: {module}\n\n"
    if qualified_name in collect_public_names():
        page += format_code_block("python", [f"from {module} import {name}"])
    if not inspect.isclass(value):
        return f"{page}.. autofunction:: {name}\n"
    page += f".. autoclass:: {name}\n"
    if issubclass(value, Exception):
        page += "   :show-inheritance:\n"
    members = collect_members(value)
    methods = [member for member in members if callable(getattr(value, member))]
    properties = [member for member in members if member not in methods]
    for title, directive, names in (
        ("Methods", "automethod", methods),
        ("Properties", "autoproperty", properties),
    ):
        if names:
            page += f"\n{format_heading(title, '-')}.. autosummary::\n   :signatures: none\n\n"
            page += "".join(f"   ~{name}.{member}\n" for member in names)
            page += "".join(f"\n.. {directive}:: {name}.{member}\n" for member in names)
    return page


def format_code_block(language, lines):
    """Return ``lines`` as a code block that is highlighted as ``language``."""
    return f".. code-block:: {language}\n\n{''.join(f'   {line}\n' for line in lines)}\n"


def format_help_text(text):
    """Return the plain ``text`` as reStructuredText, with each option name as code."""
    escaped = re.sub(r"[\\*`_|]", r"\\\g<0>", inspect.cleandoc(text))
    return re.sub(r"(?<![\w-])--\w[\w-]*", r"``\g<0>``", escaped)


def list_command_examples(command):
    """Return the command lines that `gamr.cli.examples.format_examples` put in the epilog."""
    return (command.epilog or "").partition("\b\n")[2].splitlines()


def format_command_page(name, command):
    """Return the page of the click ``command``, with the content of its ``--help``."""
    context = click.Context(command, **command.context_settings)
    usage = " ".join(["gamr", name, *command.collect_usage_pieces(context)])
    options = [option for option in command.params if isinstance(option, click.Option)]
    records = filter(None, (option.get_help_record(context) for option in options))
    return "".join(
        [
            format_heading(f"gamr {name}"),
            format_code_block("text", [usage]),
            f"{format_help_text(command.help)}\n\n",
            format_heading("Examples", "-"),
            format_code_block("text", list_command_examples(command)),
            format_heading("Options", "-"),
            *(
                f".. describe:: {flags}\n\n   {format_help_text(text)}\n\n"
                for flags, text in records
            ),
        ]
    )


def format_list_page(title, introduction, qualified_names):
    """Return a page with a table of ``qualified_names``, and their pages in the navigation."""
    rows = "".join(f"   ~{name}\n" for name in qualified_names)
    entries = "".join(f"   {name}\n" for name in qualified_names)
    return (
        f"{format_heading(title)}{introduction}\n\n"
        f".. autosummary::\n   :signatures: none\n\n{rows}\n.. toctree::\n   :hidden:\n\n{entries}"
    )


def format_commands_page():
    """Return the page that lists the commands."""
    rows = "".join(
        f"   * - :doc:`command-{name}`\n     - {command.get_short_help_str(200)}\n"
        for name, command in main.commands.items()
    )
    entries = "".join(f"   command-{name}\n" for name in main.commands)
    return (
        f"{format_heading('Commands')}{format_help_text(main.help)}\n\n"
        f".. list-table::\n\n{rows}\n.. toctree::\n   :hidden:\n\n{entries}"
    )


def get_category(qualified_name, value):
    """Return the name of the list page of an exported ``value``."""
    if (module := qualified_name.rpartition(".")[0]) != "gamr":
        return module.removeprefix("gamr.")
    if not inspect.isclass(value):
        return "functions"
    return "errors" if issubclass(value, Exception) else "classes"


def build_pages():
    """Return the text of each reference page, by document name."""
    exported, results = collect_public_names(), collect_result_classes()
    categories = {"results": list(results)}
    for name, value in sorted(exported.items()):
        categories.setdefault(get_category(name, value), []).append(name)
    pages = {name: format_object_page(name, value) for name, value in (exported | results).items()}
    for category, (title, introduction) in CATEGORIES.items():
        pages[category] = format_list_page(title, introduction, categories[category])
    for name, command in main.commands.items():
        pages[f"command-{name}"] = format_command_page(name, command)
    return pages | {"commands": format_commands_page()}


def write_pages(app, config):
    """Replace the pages in ``OUTPUT_DIRECTORY``, and link the class names in docstring types."""
    directory = app.srcdir / OUTPUT_DIRECTORY
    directory.mkdir(exist_ok=True)
    for path in directory.iterdir():
        path.unlink()
    for name, text in build_pages().items():
        (directory / f"{name}.rst").write_text(text)
    # numpydoc's default links need intersphinx, and so the network.
    config.numpydoc_xref_aliases = {name: name for name in DEFAULT_LINKS} | {
        value.__name__: name
        for name, value in (collect_public_names() | collect_result_classes()).items()
        if inspect.isclass(value)
    }


def setup(app):
    """Register the extension with ``app``."""
    app.connect("config-inited", write_pages, priority=400)  # Before numpydoc reads its aliases
    return {"parallel_read_safe": True}
