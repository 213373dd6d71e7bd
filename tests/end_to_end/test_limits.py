"""Input above a documented limit is rejected within fixed memory and CPU time limits."""

import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from fresh_python import run_code
from r_code import evaluate_r

from gamr import InputError
from gamr.model.formula.compiler import FormulaCompiler
from gamr.model.formula.grammar import ALLOWED_FUNCTIONS, BASIS_FUNCTIONS
from gamr.model.spec_builder import parse_formulas
from gamr.model.terms import format_terms


def test_commands_reject_input_above_each_limit(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(3_000_000_000)
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "x")
        archive.filelist[0].file_size = 4_000_000_000
    (tmp_path / "long.csv").write_text(("1," * 20_000 + "1\n") * 3)
    pd.DataFrame(np.eye(9, 1100)).add_prefix("c").to_csv(tmp_path / "wide.csv", index=False)
    codes = [f"id {i // 2}" for i in range(12_000)]
    pd.DataFrame({"c0": range(12_000), "g": codes}).to_csv(tmp_path / "levels.csv", index=False)
    (tmp_path / "deep.yml").write_text("keep: " + "[" * 100_000)
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (2 * 10**9,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        from gamr.cli.main import main

        for arguments in [
            *(["select", name] for name in ("huge.csv", "bomb.xlsx", "long.csv", "wide.csv")),
            ["fit", "levels.csv", "--formula", "g"],
            ["select", "levels.csv", "--base", "s(g, bs='re')"],
            ["fit", "levels.csv", "--formula", "abs(" * 40 + "g" + ")" * 40],
            ["fit", "levels.csv", "--formula", "g+" * 20_000 + "g"],
        ]:
            assert main([*arguments, "--target", "c0"], standalone_mode=False) == 2
        assert main(["run", "deep.yml"], standalone_mode=False) == 2"""

    errors = run_code(code, cwd=tmp_path).stderr.splitlines()

    limits = [
        "2 GB",
        "2 GB",
        "16,384",
        "1,000",
        "5,000",
        "5,000",
        "30 levels",
        "20,000",
        "3 levels",
    ]
    assert [limit in error for limit, error in zip(limits, errors, strict=True)] == [True] * 9


TOKENS = [
    *(
        "x",
        "z",
        "g",
        "1",
        "2.5",
        "'cr'",
        "T",
        "pi",
        "NULL",
        "`x`",
        "`system`",
        "'system'",
        ".",
        "y",
    ),
    *("system", "base::system", "eval", "get", "function(u) u", "\\(u) u", "x[1]", "x$y", "x@y"),
    *("{x}", "x <- 1", "x = 1", "~x", "if (x) z", "r'(q)'", "'\\''", '"\\")"', "x; z", "# x", "1i"),
]
FUNCTION_NAMES = [
    "s",
    "te",
    "I",
    "log",
    "c",
    "list",
    "poly",
    "factor",
    "offset",
    "ifelse",
    "",
    "`+`",
]
OPERATORS = ["+", "-", "*", ":", "^", "%in%", "==", "|>", "%o%", ",", ", k =", ", xt =", ", by ="]


def generate_formula(rng, depth):
    if not depth or rng.random() < 0.25:
        return rng.choice(TOKENS[:5] if rng.random() < 0.8 else TOKENS)
    arguments = f" {rng.choice(OPERATORS)} ".join(
        generate_formula(rng, depth - 1) for _ in range(rng.randint(1, 2))
    )
    return f"{rng.choice(FUNCTION_NAMES if rng.random() < 0.9 else TOKENS)}({arguments})"


@pytest.mark.parametrize("seed", range(3))
def test_formula_compiler_emits_only_allowed_names(seed):
    rng, accepted_count = random.Random(seed), 0
    frame = pd.DataFrame({"x": [1.0, 2], "z": [3.0, 4], "g": ["a", "b"], "system": [5.0, 6]})
    for text in (generate_formula(rng, 4) for _ in range(1500)):
        compiler = FormulaCompiler(frame)
        try:
            terms = compiler.compile_terms(*parse_formulas(text), has_offset=False)
        except InputError:
            continue
        accepted_count += 1
        compiled = format_terms(terms)
        names = evaluate_r("all.names(str2lang(text))", text=compiled)
        aliases = {column.alias for column in compiler.columns}
        assert set(names) <= {*ALLOWED_FUNCTIONS, *BASIS_FUNCTIONS, *aliases, "::", "splines"}, text
    assert 100 < accepted_count < 1400
