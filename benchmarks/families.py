"""Time each specialized family through gamr, beside the same call of plain mgcv or qgam.

Both sides run in this process, on one BLAS thread. The target is a ratio of at most 1.1.

    python benchmarks/families.py [--rows 5000] [--repeats 1] [FAMILY ...]
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import describe_machine

import gamr
from gamr import _r
from gamr._r.interpreter import acquire_interpreter

FIRST, SECOND = "s(x, k = 5)", "s(z, k = 5)"
BOTH = f"{FIRST} + {SECOND}"
WARM_UP_ROW_COUNT = 200


@dataclass(frozen=True)
class Case:
    """The target columns, R's family call, the right-hand sides and gamr's ``family_params``."""

    targets: tuple[str, ...]
    r_family: str
    formulas: tuple[str, ...] = (BOTH,)
    family_params: dict[str, Any] = field(default_factory=dict)


CASES = {
    "ocat": Case(("grade",), "ocat(R = 4)"),
    "ziP": Case(("inflated",), "ziP()"),
    "ziplss": Case(("inflated",), "ziplss()", (FIRST, SECOND)),
    "cox.ph": Case(("positive",), "cox.ph()"),
    "cnorm": Case(("clipped", "limit"), "cnorm()"),
    "clog": Case(("clipped", "limit"), "clog()"),
    "cpois": Case(("clipped_count", "count_limit"), "cpois()"),
    "bcg": Case(("positive",), "bcg()"),
    "gammals": Case(("positive",), "gammals()", (FIRST, SECOND)),
    "gevlss": Case(("maximum",), "gevlss()", (FIRST, SECOND, "1")),
    "gumbls": Case(("maximum",), "gumbls()", (FIRST, SECOND)),
    "shash": Case(("maximum",), "shash()", (FIRST, SECOND, "1", "1")),
    "twlss": Case(("amount",), "twlss()", (FIRST, "1", SECOND)),
    "mvn": Case(("real", "maximum"), "mvn(d = 2)", (FIRST, SECOND)),
    "gfam": Case(
        ("mixed", "source"),
        "gfam(list(gaussian, poisson))",
        (BOTH,),
        {"fl": ["gaussian", "poisson"]},
    ),
    "Tweedie": Case(("amount",), "Tweedie(1.5, power(0))", family_params={"p": 1.5}),
    "negbin": Case(("count",), "negbin(3)", family_params={"theta": 3}),
    "qgam": Case(("real",), ""),
}


def simulate_data(row_count: int) -> pd.DataFrame:
    """Return two features, and a target for each case."""
    rng = np.random.default_rng(0)
    x, z = rng.uniform(size=(2, row_count))
    signal = np.sin(3 * x) + 2 * (z - 0.5) ** 2
    real, count = rng.normal(signal), rng.poisson(np.exp(signal) * rng.gamma(3, 1 / 3, row_count))
    source = rng.integers(1, 3, row_count)
    columns = {
        "real": real,
        "count": count,
        "grade": 1 + np.digitize(rng.logistic(2 * signal), [0, 1.5, 3]),
        "inflated": rng.poisson(np.exp(1 + signal)) * rng.binomial(1, 0.3 + 0.3 * signal),
        "positive": rng.gamma(4, np.exp(signal) / 4),
        "event": rng.binomial(1, 0.7, row_count),
        "clipped": real.clip(0),
        "limit": np.where(real > 0, real, -np.inf),
        "clipped_count": np.minimum(count, 5.5),
        "count_limit": np.where(count < 5.5, count, np.inf),
        "maximum": rng.gumbel(signal, np.exp(z**2) / 2),
        "amount": rng.gamma(rng.poisson(np.exp(signal))),
        "mixed": np.where(source == 1, real, count),
        "source": source,
    }
    return pd.DataFrame({"x": x, "z": z, **columns}, dtype=float)


def fit_with_gamr(name: str, data: pd.DataFrame) -> np.ndarray:
    """Fit the case ``name`` with an estimator, and return its coefficients."""
    case, X = CASES[name], data[["x", "z"]]
    y = data[list(case.targets)].squeeze("columns")
    if name == "qgam":
        model = gamr.GAMQuantileRegressor(BOTH, 0.8)
    elif name == "ocat":
        model = gamr.GAMClassifier(BOTH, family=name)
    elif name == "cox.ph":
        model, y = (
            gamr.GAMSurvival(BOTH),
            np.rec.fromarrays([data.event > 0, y], names="event,time"),
        )
    else:
        model = gamr.GAMRegressor(list(case.formulas), name, family_params=case.family_params)
    return model.fit(X, y).coef_.to_numpy()


def format_plain_call(name: str) -> str:
    """Return the R code that fits the case ``name`` to the data frame ``d``."""
    case = CASES[name]
    if name == "qgam":
        return f"qgam::qgam(real ~ {BOTH}, d, 0.8, control = list(progress = FALSE))"
    left_sides = case.targets
    if name != "mvn" and len(case.targets) > 1:
        left_sides = (f"cbind({', '.join(case.targets)})",)
    formulas = list(map("{} ~ {}".format, (*left_sides, "", "", ""), case.formulas, strict=False))
    formula = formulas[0] if len(formulas) == 1 else f"list({', '.join(formulas)})"
    weights = ", weights = event" * (name == "cox.ph")
    return f'gam({formula}, {case.r_family}, d, method = "REML"{weights})'


def fit_with_plain_r(name: str, data: pd.DataFrame) -> np.ndarray:
    """Fit the case ``name`` without gamr's R code, and return its coefficients."""
    code = f"""library(mgcv)
        eval(quote(coef({format_plain_call(name)})), list(d = list2DF(d)), globalenv())"""
    with acquire_interpreter() as environment:
        parsed = _r.RObject(sexp=environment.find("str2expression")(code))
    columns = {column: values.to_numpy() for column, values in data.items()}
    return _r.call("eval", expr=parsed, envir={"d": columns})


def measure_fit(fit: Callable[[], np.ndarray]) -> tuple[float, np.ndarray]:
    """Return the CPU time of ``fit`` in seconds, and its result."""
    start = time.process_time()
    coefficients = fit()
    return time.process_time() - start, coefficients


def main() -> None:
    """Print a Markdown table with one row for each family."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", choices=CASES)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=1, help="The shortest time is reported.")
    arguments = parser.parse_args()
    data, sides = simulate_data(arguments.rows), (fit_with_plain_r, fit_with_gamr)
    warnings.simplefilter("ignore")
    print(f"{describe_machine()}; {len(data):,} rows; CPU seconds\n")
    print("| Family | Plain R | gamr | Ratio | Largest difference of a coefficient |")
    print("| --- | --- | --- | --- | --- |")
    with threadpool_limits(1):
        for name in arguments.families or CASES:
            # The first call loads code and compiles it.
            for fit in sides:
                fit(name, data[:WARM_UP_ROW_COUNT])
            runs = [
                [measure_fit(partial(fit, name, data)) for fit in sides]
                for _ in range(arguments.repeats)
            ]
            plain, bridged = (min(run[side][0] for run in runs) for side in range(2))
            difference = np.abs(runs[0][0][1] - runs[0][1][1]).max()
            cells = f"{plain:.2f} | {bridged:.2f} | {bridged / plain:.2f} | {difference:.0e}"
            print(f"| {name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
