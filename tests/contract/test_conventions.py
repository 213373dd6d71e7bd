"""Conventions of the source that neither ruff, mypy nor import-linter can check."""

import ast
import inspect
import re
from collections import Counter
from pathlib import Path

import pytest
from r_code import evaluate_r

import gamr
from gamr.model.families.registry import load_family_classes

ROOT = Path(__file__).resolve().parents[2]
PYTHON_TREES = {
    path.relative_to(ROOT): ast.parse(path.read_text()) for path in (ROOT / "gamr").rglob("*.py")
}
R_SOURCES = {path.relative_to(ROOT): path.read_text() for path in (ROOT / "rscripts").rglob("*.R")}
R_CALLERS = {"call", "call_r", "call_capturing_warnings"}


def iter_public_callables():
    for module in (gamr, gamr.selection, gamr.datasets):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isfunction(value):
                yield name, value
            elif inspect.isclass(value) and not issubclass(value, Exception):
                yield name, value
                for method_name, method in inspect.getmembers(value, inspect.isfunction):
                    if method.__module__.startswith("gamr") and not method_name.startswith("_"):
                        yield f"{name}.{method_name}", method


def test_python_compares_family_names_only_in_families():
    names = set(load_family_classes())
    assert {"gaussian", "multinom"} <= names
    comparisons = [
        f"{path}:{node.lineno}"
        for path, tree in PYTHON_TREES.items()
        if "families" not in path.parts
        for node in ast.walk(tree)
        if isinstance(node, ast.Compare | ast.MatchValue)
        if any(isinstance(part, ast.Constant) and part.value in names for part in ast.walk(node))
    ]
    assert comparisons == []


def test_r_compares_family_names_only_in_families():
    comparison = re.compile(r"family\s*(==|!=|%in%)|(grepl|startsWith|switch)\(.*\$family\$family")
    paths = [path for path, source in R_SOURCES.items() if comparison.search(source)]
    assert paths
    assert [path for path in paths if "families" not in path.parts] == []


def test_no_r_name_is_defined_twice():
    # All scripts share one environment, in which a later definition replaces an earlier one.
    names = Counter(re.findall(r"^([\w.]+) <- ", "\n".join(R_SOURCES.values()), re.MULTILINE))
    assert len(names) > 200
    assert [name for name, count in names.items() if count > 1] == []


def test_every_called_r_function_is_defined():
    called = {
        node.args[0].value
        for tree in PYTHON_TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] in R_CALLERS
        if node.args and isinstance(node.args[0], ast.Constant)
    }
    assert len(called) > 50
    assert [name for name in called if not evaluate_r("exists(name)", name=name)[0]] == []


@pytest.mark.parametrize(
    "value", [pytest.param(value, id=name) for name, value in iter_public_callables()]
)
def test_public_docstring_names_every_parameter(value):
    entries = re.findall(r"^\*{0,2}(\w[\w, ]*)(?: :.*)?$", inspect.getdoc(value), re.MULTILINE)
    documented = {parameter for entry in entries for parameter in entry.split(", ")}
    assert set(inspect.signature(value).parameters) - {"self"} - documented == set()
