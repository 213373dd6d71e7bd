"""Every public name, result class and command has what its generated reference page needs."""

import builtins
import dataclasses
import doctest
import inspect
import re
import shlex
import symtable

import click
import pytest
from numpydoc.docscrape import NumpyDocString
from public_api import (
    INTERNAL_MEMBERS,
    collect_members,
    collect_public_names,
    collect_result_classes,
)
from reference_pages import build_pages, list_command_examples

import gamr
from gamr.cli.main import main

EXPORTED = collect_public_names()
DOCUMENTED = EXPORTED | collect_result_classes()
CLASSES = {name: value for name, value in DOCUMENTED.items() if inspect.isclass(value)}


def list_documented_names(value, *section_titles):
    sections = NumpyDocString(inspect.getdoc(value))
    entries = [entry.name for title in section_titles for entry in sections[title]]
    return set(re.findall(r"\w+", " ".join(entries)))


def find_undocumented_parameters(value):
    parameters = set(inspect.signature(value).parameters) - {"self"}
    return parameters - list_documented_names(value, "Parameters")


def test_every_name_and_command_has_a_page():
    expected = {"gamr.gam", "gamr.InputError", "gamr.selection.Lasso", "gamr.datasets.make_survey"}
    assert expected <= set(DOCUMENTED)
    assert {*DOCUMENTED, *(f"command-{name}" for name in main.commands)} <= set(build_pages())


def test_result_classes_are_found_from_return_annotations():
    names = {cls.__name__ for cls in collect_result_classes().values()}
    assert {"Comparison", "Explanation", "LimitCost", "SelectionMap", "Summary"} <= names


def test_a_page_lists_inherited_members():
    page = build_pages()["gamr.GAMSurvival"]
    assert ".. automethod:: GAMSurvival.partial_effects\n" in page
    assert ".. autoproperty:: GAMSurvival.coef_\n" in page
    assert "get_fit_state" not in page


def test_every_internal_member_exists():
    assert INTERNAL_MEMBERS - {name for cls in CLASSES.values() for name in dir(cls)} == set()


@pytest.mark.parametrize("name", DOCUMENTED)
def test_docstring_has_a_self_contained_example(name):
    # inspect.getdoc would accept the docstring of a base class.
    sections = NumpyDocString(inspect.cleandoc(DOCUMENTED[name].__doc__))
    examples = doctest.DocTestParser().get_examples("\n".join(sections["Examples"]))
    assert examples
    # A doctest can use its module's imports, and a reader who copies the example cannot.
    table = symtable.symtable("".join(example.source for example in examples), name, "exec")
    symbols = table.get_symbols()
    undefined = {item.get_name() for item in symbols if not item.is_assigned() | item.is_imported()}
    assert undefined - set(dir(builtins)) <= {name.rpartition(".")[2]}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_docstring_names_every_parameter_or_field(name):
    value = DOCUMENTED[name]
    if name not in EXPORTED and dataclasses.is_dataclass(value):
        fields = {field.name for field in dataclasses.fields(value) if field.name[0] != "_"}
        assert fields - list_documented_names(value, "Attributes", "Parameters") == set()
    elif not (inspect.isclass(value) and issubclass(value, Exception)):
        assert find_undocumented_parameters(value) == set()


@pytest.mark.parametrize("name", CLASSES)
def test_every_member_documents_its_parameters(name):
    for member_name, function in collect_members(CLASSES[name]).items():
        assert inspect.getdoc(function), member_name
        assert find_undocumented_parameters(function) == set(), member_name


@pytest.mark.parametrize("name", main.commands)
def test_command_documents_its_options_and_has_valid_examples(name):
    command = main.commands[name]
    options = [option for option in command.params if isinstance(option, click.Option)]
    assert [option.name for option in options if not option.help] == []
    examples = list_command_examples(command)
    assert examples
    for example in examples:
        program, command_name, *arguments = shlex.split(example)
        assert (program, command_name) == (gamr.__name__, name)
        _, unused_arguments, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert unused_arguments == []
