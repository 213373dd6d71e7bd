"""The formula grammar, its compilation to typed terms, and its rejection of code."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from r_code import evaluate_r

from gamr import GAMClassifier, GAMRegressor, InputError
from gamr.model.formula.compiler import FormulaCompiler
from gamr.model.formula.grammar import ALLOWED_FUNCTIONS
from gamr.model.formula.syntax import parse_formula
from gamr.model.terms import format_terms

ROW_COUNT = 80


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "x": rng.uniform(1, 3, ROW_COUNT),
            "z": rng.uniform(1, 3, ROW_COUNT),
            "g": rng.choice(["a", "b", "c"], ROW_COUNT),
            "dose": rng.choice([1, 2, 4], ROW_COUNT),
        }
    )


@pytest.fixture(scope="module")
def y(X):
    return np.sin(3 * X.x) + X.dose + np.random.default_rng(1).normal(0, 0.3, ROW_COUNT)


@pytest.mark.parametrize(
    "formula",
    [
        "CALL",
        "s(x, k=CALL)",
        "s(x, by=CALL)",
        "s(x, xt=list(a=CALL))",
        "x + offset(CALL)",
        "I(x + CALL)",
        "base::CALL",
        "(function() CALL)()",
        "x; CALL",
        "x\nCALL",
        "x) + (CALL",
        "{CALL}",
        "(log <- CALL)",
        "eval(parse(text='CALL'))",
        "s('CALL')",
        "s(x, by='CALL')",
        "s(`CALL`)",
        "s(x, `k=CALL,m`=2)",
        "`s(x) + CALL + s`(z)",
        "PATH |> file.create()",
        "'file.create'(PATH)",
        "system(paste('touch', PATH))",
    ],
)
def test_formula_rejects_code_without_running_it(X, y, tmp_path, formula):
    formula = formula.replace("CALL", "file.create(PATH)").replace("PATH", f'"{tmp_path}/ran"')
    with pytest.raises(InputError):
        GAMRegressor(formula).fit(X, y)
    assert not list(tmp_path.iterdir())


def test_formula_treats_code_in_name_or_level_as_text(X, y, tmp_path):
    code = f'system("touch {tmp_path}/ran")'
    renamed = X.rename(columns={"x": code}).replace({"g": {"a": code}})
    model = GAMRegressor(f"s(`{code}`, by=g, k=4) + I(g == '{code}')").fit(renamed, y)
    reference = GAMRegressor("s(x, by=g, k=4) + I(g == 'a')").fit(X, y)
    assert_allclose(model.predict(renamed), reference.predict(X), atol=1e-3)
    assert f"s({code}):g{code}" in model.edf_
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("s(x", "cannot be read"),
        ("", "cannot be read"),
        ("x\0", "unprintable"),
        ("log(" * 31 + "x" + ")" * 31, "nested too deeply"),
        ("x + " * 5000 + "x", "20,000 characters"),
        ("y ~ s(x)", "only the formula's right-hand side"),
        ("s(X)", "Did you mean 'x'"),
        ("s(x, kk=3)", "no option 'kk'"),
        ("s(x, k=z)", "needs a constant"),
        ("s(x, k=)", "needs a constant"),
        ("s(x):g", "term of its own"),
        ("x - s(z)", "term of its own"),
        ("x^2", r"write I\(x\^2\)"),
        ("s(scale(x))", "cannot be nested inside"),
        ("I(x - mean(x))", "may not call 'mean'"),
        ("I(x * c(1, 2))", "only for options"),
        ("I(x %in% z)", "needs a constant"),
        ("ifelse(TRUE, x, z)", "read a column"),
        ("as.numeric(factor(dose))", "cannot be calculated with"),
        ("log(g)", "'g' holds categories"),
        ("I(x == 'a')", "'x' holds no text"),
        ("`*`(x)", "wrong number of arguments"),
        ("s(dose)", "could not build the model"),
        (["x", "z"], "takes 1 formula"),
        (3, "must be text"),
    ],
    ids=lambda value: str(value)[:24].replace("\0", ""),
)
def test_fit_rejects_invalid_formula(X, y, formula, message):
    with pytest.raises(InputError, match=message):
        GAMRegressor(formula).fit(X, y)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"formula": "s(x)", "k": 5}, "are for automatic terms"),
        ({"formula": "s(x)", "knots": {"z": [1, 3]}}, "knots names 'z'"),
        ({"knots": {"x": ["a", "b"]}}, "must be a number"),
        ({"method": "reml"}, "method must be one of"),
        ({"family": "scat", "method": "GCV.Cp"}, "method must be one of"),
        ({"fitter": "glm"}, "fitter must be"),
        ({"family": "gaulss", "fitter": "bam"}, "bam cannot fit"),
        ({"gamma": 0}, "gamma must be"),
        ({"select": "yes"}, "select must be"),
        ({"family_params": {"theta": 2}}, "no parameter 'theta'"),
        ({"family": "scat", "family_params": {"theta": 2}}, "two numbers"),
        ({"family": "multinom"}, "no family"),
    ],
)
def test_fit_rejects_invalid_parameters(X, y, parameters, message):
    with pytest.raises(InputError, match=message):
        GAMRegressor(**parameters).fit(X, y)


def test_fit_rejects_weights_that_mgcv_ignores(X, y):
    with pytest.raises(InputError, match="ignores weights"):
        GAMRegressor("x", "gaulss").fit(X, y, X.dose)
    with pytest.raises(InputError, match="ignores weights"):
        GAMClassifier("x").fit(X, X.g, X.dose)


def test_long_sum_is_within_depth_limit(X, y):
    model = GAMRegressor("~ " + "\n + ".join(["x # a comment"] * 500)).fit(X, y)
    assert_allclose(model.coef_, np.polyfit(X.x, y, 1)[::-1])


@pytest.mark.parametrize("seed", range(20))
def test_compiler_preserves_expression_value(X, seed):
    rng = np.random.default_rng(seed)

    def draw_expression(depth):
        if not depth:
            return rng.choice(["x", "z", repr(rng.random()), "2L", "pi"])
        templates = ["{}+{}", "{}-{}", "{}*{}", "{}/{}", "-{}", "({})", "abs({})^-2", "pmax({},{})"]
        return rng.choice(templates).format(draw_expression(depth - 1), draw_expression(depth - 1))

    text, compiler = f"I({draw_expression(4)})", FormulaCompiler(X)
    compiled = format_terms(compiler.compile_terms(parse_formula(text), has_offset=False))

    aliased = {column.alias: values for column, values in compiler.columns.items()}
    expected = evaluate_r(text, x=X.x.to_numpy(), z=X.z.to_numpy())
    assert_allclose(evaluate_r(compiled, **aliased, unused=0), expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("formula", "column", "value"),
    [
        ("s(x) + factor(dose)", "dose", 3),
        ("factor(dose) + s(x, factor(dose), bs='re')", "dose", 3),
        ("g + s(x, g, bs='fs', k=4)", "g", "zz"),
        ("s(x, by=g, k=4)", "g", "zz"),
    ],
)
def test_predict_rejects_unseen_level_and_accepts_level_subset(X, y, formula, column, value):
    model = GAMRegressor(formula).fit(X, y)
    with pytest.raises(InputError, match=f"'{column}' contains {value!r}"):
        model.predict(pd.concat([X[:1], X[1:2].assign(**{column: value})]))
    last = X[column] == X[column].max()
    assert_allclose(model.predict(X[last]), model.predict(X)[last])


def test_term_labels_use_formula_text(X, y):
    model = GAMRegressor("factor(dose) + s(log(x), k=4)").fit(X, y)
    assert list(model.edf_.index) == ["(Intercept)", "factor(dose)", "s(log(x))"]
    assert list(model.coef_.index[1:3]) == ["factor(dose)2", "factor(dose)4"]


@pytest.mark.filterwarnings("ignore::gamr.GamrWarning")
@pytest.mark.parametrize("fitter", ["gam", "bam"])
@pytest.mark.parametrize("formula", ["s(z) + log(x)", "s(log(x))", "s(z) + offset(log(x))"])
@pytest.mark.parametrize("value", [-1.0, 0.0])
def test_row_outside_function_domain_is_rejected(X, y, formula, fitter, value):
    invalid = X.assign(x=np.r_[X.x[:-1], value])
    with pytest.raises(InputError, match=r"log\(x\)"):
        GAMRegressor(formula, fitter=fitter).fit(invalid, y)
    with pytest.raises(InputError, match=r"log\(x\)"):
        GAMRegressor(formula, fitter=fitter).fit(X, y).predict(invalid)


def test_fit_ignores_missing_values_in_unread_columns(X, y):
    incomplete = X.assign(z=np.nan)
    assert GAMRegressor("s(x)").fit(incomplete, y).n_features_in_ == 4
    with pytest.raises(InputError, match="'z' has 80 missing"):
        GAMRegressor("s(x) + z").fit(incomplete, y)


def test_manual_lists_every_allowed_function(checkout):
    manual = (checkout / "docs" / "guide" / "models.md").read_text()
    assert [
        name for name in ALLOWED_FUNCTIONS if name[0].isalpha() and f"`{name}`" not in manual
    ] == []


@pytest.mark.parametrize(
    ("formula", "form", "label", "column_names"),
    [
        ("x", "Linear", "x", ["x"]),
        ("g", "Categorical", "g", ["g"]),
        ("factor(dose)", "Categorical", "factor(dose)", ["dose"]),
        ("s(x, k=4)", "Smooth", "s(x)", ["x"]),
        ("s(x, by=g)", "Smooth", "s(x)", ["x", "g"]),
        ("s(log(x), z)", "Smooth", "s(log(x),z)", ["x", "z"]),
        ("s(g, bs='re')", "RandomEffect", "s(g)", ["g"]),
        ("ti(x, z)", "Tensor", "ti(x,z)", ["x", "z"]),
        ("x:g", "Expression", "gamr0_ : gamr1_", ["x", "g"]),
    ],
)
def test_compiler_assigns_term_type(X, formula, form, label, column_names):
    compiler = FormulaCompiler(X)

    [(term, _)] = compiler.compile_terms(parse_formula(formula), has_offset=False)

    names = {column.alias: column.name for column in compiler.columns}
    assert (type(term).__name__, term.label) == (form, label)
    assert [names[alias] for alias in term.column_aliases] == column_names


def test_compiler_types_summands_before_subtraction_and_merges_offsets(X):
    tree = parse_formula("s(x, bs='cr') + offset(z) + g - 1")

    terms = FormulaCompiler(X).compile_terms(tree, has_offset=True)

    forms = [type(term).__name__ for term, _ in terms]
    assert forms == ["Smooth", "Categorical", "Removal", "Expression"]
    assert terms[0][0].basis == "cr"
    assert format_terms(terms) == 's(gamr0_, bs = "cr") + gamr2_ - 1 + offset(.offset + (gamr1_))'
