"""The scenarios of sweep.py: generated inputs, and the calls that are timed on each.

A scenario is a generator of ``(step name, function)``. Later steps use what earlier ones fitted.
"""

from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
import rdata
from scipy.signal import lfilter

import gamr
from gamr.cli.io.reading import read_table
from gamr.cli.main import main

type Steps = Iterator[tuple[str, Callable[[], object]]]

FORMULA = "s(a) + s(b) + kind"
FEATURES = [*"abcdef", "kind"]
SERIES_LENGTH = 25


def make_table(row_count: int) -> pd.DataFrame:
    """Draw six numeric features, a category, a panel's indexes, and one target of each type."""
    rng = np.random.default_rng(19)
    table = pd.DataFrame(rng.beta(2, 3, (row_count, 6)).round(5), columns=list("abcdef"))
    table["d"] += table["a"] / 2
    table["kind"] = rng.choice(list("pqrs"), row_count)
    table["unit"] = [f"u{index // SERIES_LENGTH}" for index in range(row_count)]
    table["day"] = np.arange(row_count) % SERIES_LENGTH
    signal = np.sin(7 * table["a"]) + 2 * table["b"] ** 2 + (table["kind"] == "q") / 2
    noise = rng.normal(size=row_count)
    latent = signal + rng.logistic(size=row_count)
    lifetime = rng.exponential(np.exp(-signal))
    mean = 1 / (1 + np.exp(-signal))
    return table.assign(
        normal=signal + noise,
        paired=signal + noise + 25 * (table["a"] - 0.4) * (table["c"] - 0.4),
        serial=signal + lfilter([1], [1, -0.6], noise),
        clustered=signal + noise + rng.normal(size=row_count)[table.index // SERIES_LENGTH],
        count=rng.poisson(np.exp(signal)),
        overdispersed=rng.poisson(np.exp(signal) * rng.gamma(2, 0.5, row_count)),
        inflated=rng.poisson(np.exp(signal)) * (rng.random(row_count) < 0.7),
        binary=latent > 1,
        grade=np.digitize(latent, [0, 1.5]),
        share=rng.beta(8 * mean, 8 * (1 - mean)).clip(1e-4, 1 - 1e-4),
        time=np.minimum(lifetime, 1),
        event=lifetime < 1,
    )


def run_model(
    create_model: Callable[[], Any],
    target: str,
    table: pd.DataFrame,
    directory: Path,
    has_quantile_residuals: bool = True,
) -> Steps:
    """Yield the fit of a model of ``target``, then its predictions, tables, checks and files."""
    model, X, y = (
        create_model(),
        table[["a", "b", "kind", "unit", "day"]],
        get_target(table, target),
    )
    yield "fit", lambda: model.fit(X, y)
    yield "predict", lambda: model.predict(X)
    yield "summary", model.summary
    yield "partial_effects", model.partial_effects
    yield "estimate_contrasts", lambda: model.estimate_contrasts(X, X[:1])
    yield "estimate_marginal_effects", model.estimate_marginal_effects
    if has_quantile_residuals:
        yield "check_residuals", model.check_residuals
    yield "report", lambda: model.report(directory / "report.html")
    yield "save_rds", lambda: model.save_rds(directory / "model.rds")
    if isinstance(model, gamr.GAMSurvival):
        yield "score", lambda: model.score(X, y)
        yield "predict_survival_function", lambda: model.predict_survival_function(X[:200])
        yield "predict_survival_interval", lambda: model.predict_survival_interval(X[:20])


def get_target(table: pd.DataFrame, target: str) -> Any:
    """Return the column named ``target``; for "time", with the event indicator."""
    return table[["event", "time"]] if target == "time" else table[target]


def run_search(
    target: str, table: pd.DataFrame, directory: Path, *, extra: tuple[str, ...] = (), **options
) -> Steps:
    """Yield the steps of one search; ``extra`` names the columns that are not candidates."""
    groups = table["unit"] if options.pop("grouped", False) else None
    search = options.pop("search_class", gamr.HybridSearch)(random_state=0, n_jobs=1, **options)
    X, y = table[[*FEATURES, *extra]], get_target(table, target)
    yield "fit", lambda: search.fit(X, y, groups=groups)
    yield "summary", search.summary
    if target == "normal":
        yield "explain", lambda: search.explain("d")
        yield "report", lambda: search.report(directory / "report.html")


def run_many_levels(formula: str, table: pd.DataFrame, directory: Path) -> Steps:
    """Yield the steps of a model of a quarter of the rows: ``unit`` has 200 levels at 20,000."""
    table = table[: len(table) // 4]
    return run_model(partial(gamr.GAMRegressor, formula), "clustered", table, directory)


def run_many_columns(target: str, table: pd.DataFrame, directory: Path, **options) -> Steps:
    """Yield the steps of a search of a tenth of the rows, with a noise column for each 30."""
    table = table[: max(len(table) // 10, 200)]
    noise = np.random.default_rng(0).normal(size=(len(table), len(table) // 30))
    noise = pd.DataFrame(noise).add_prefix("noise")
    return run_search(target, table.join(noise), directory, extra=tuple(noise), **options)


def run_calls(table: pd.DataFrame, directory: Path) -> Steps:
    """Yield mgcv-style calls, and the tables of a model with a smooth for each category."""
    formula = "normal ~ s(a, by = kind) + s(b) + kind"
    yield "bam", lambda: gamr.bam(formula, table, discrete=True)
    models = []
    yield "gam", lambda: models.append(gamr.gam(formula, table))
    model, panel = models[0], {"time": table["day"], "groups": table["unit"]}
    yield "estimate_smooth_differences", model.estimate_smooth_differences
    yield "build_model_matrix", lambda: model.build_model_matrix(table)
    yield "partial_effects, response", lambda: model.partial_effects(scale="response")
    yield "feature_importances_", lambda: model.feature_importances_
    yield "check_residuals, serial", partial(model.check_residuals, **panel)
    yield "check_residuals, spatial", partial(model.check_residuals, coordinates=table[["c", "e"]])
    yield "to_r_script", lambda: model.to_r_script(directory / "fit.R")


def run_command(*arguments: object) -> None:
    """Run ``gamr`` with ``arguments`` in this process, so that the time excludes start-up."""
    with redirect_stdout(StringIO()), redirect_stderr(errors := StringIO()):
        exit_code = main(list(map(str, arguments)), standalone_mode=False)
    if exit_code:
        raise RuntimeError(errors.getvalue())


def run_commands(table: pd.DataFrame, directory: Path) -> Steps:
    """Yield the commands with the options of survival, AR(1), treatments and interactions."""
    for name, (target, extra, arguments) in COMMANDS.items():
        table[[*FEATURES, target, *extra]].to_csv(path := directory / "data.csv", index=False)
        yield name, partial(run_command, *arguments, path, "--target", target)


def run_readers(table: pd.DataFrame, directory: Path) -> Steps:
    """Yield the command line's reading of ``table`` in each file format."""
    writers = {
        "csv": partial(table.to_csv, index=False),
        "csv.gz": partial(table.to_csv, index=False, compression={"method": "gzip"}),
        "parquet": table.to_parquet,
        "feather": table.to_feather,
        "dta": partial(table.to_stata, write_index=False),
        "sav": partial(pyreadstat.write_sav, table),
        "xpt": partial(pyreadstat.write_xport, table),
        "rds": lambda path: rdata.write_rds(path, table.astype({"kind": object, "unit": object})),
    }
    for suffix, write in writers.items():
        write(path := str(directory / f"data.{suffix}"))
        yield suffix, partial(read_table, Path(path))


COMMANDS = {
    "fit --event": ("time", ["event"], ["fit", "--event", "event", "--formula", FORMULA]),
    "fit --ar1-time": (
        "serial",
        ["day", "unit"],
        ["fit", "--ar1-time", "day", "--ar1-groups", "unit", "--formula", FORMULA],
    ),
    "select --treatment": ("normal", [], ["select", "--treatment", "d", "--jobs", 1]),
    "select --interactions": ("paired", [], ["select", "--interactions", 1, "--jobs", 1]),
}
PANEL = gamr.AR1(time="day", groups="unit")
MODELS = {
    "gaussian": (partial(gamr.GAMRegressor, FORMULA), "normal"),
    "AR(1)": (partial(gamr.GAMRegressor, FORMULA, correlation=PANEL), "serial"),
    "cox.ph": (partial(gamr.GAMSurvival, FORMULA), "time"),
    "ocat": (partial(gamr.GAMClassifier, FORMULA, family="ocat"), "grade"),
    "multinom": (partial(gamr.GAMClassifier, FORMULA), "grade"),
    "ziP": (partial(gamr.GAMRegressor, FORMULA, family="ziP"), "inflated"),
    "gammals": (partial(gamr.GAMRegressor, [FORMULA, "s(b)"], family="gammals"), "share"),
    "quantile": (partial(gamr.GAMQuantileRegressor, FORMULA, quantile=0.8), "normal"),
}
# The models for which check_residuals() raises InputError.
UNCHECKED = ("cox.ph", "multinom", "quantile")
SEARCHES = {
    "gaussian": ("normal", {}),
    "exact": ("paired", {"search_class": gamr.ExactSearch}),
    "binomial": ("binary", {}),
    "quasipoisson": ("overdispersed", {"family": "poisson"}),
    "groups": ("clustered", {"grouped": True}),
    "AR(1)": ("serial", {"correlation": PANEL, "extra": ("unit", "day")}),
    "treatment": ("paired", {"treatment": "d"}),
    "interactions": ("paired", {"interactions": 2}),
    "cox.ph": ("time", {"family": "cox.ph"}),
    "ocat": ("grade", {"family": "ocat"}),
    "multinom": ("grade", {"family": "multinom"}),
    "ziP": ("inflated", {"family": "ziP"}),
    "betar": ("share", {"family": "betar"}),
}
SCENARIOS: dict[str, Callable[[pd.DataFrame, Path], Steps]] = {
    "calls": run_calls,
    "commands": run_commands,
    "readers": run_readers,
    **{
        f"model {name}": partial(run_model, *fields, has_quantile_residuals=name not in UNCHECKED)
        for name, fields in MODELS.items()
    },
    "levels, random": partial(run_many_levels, "s(a) + kind + s(unit, bs='re')"),
    "levels, fixed": partial(run_many_levels, "s(a) + kind + unit"),
    **{
        f"columns {name}": partial(run_many_columns, SEARCHES[name][0], **SEARCHES[name][1])
        for name in ("gaussian", "treatment", "interactions", "cox.ph", "multinom")
    },
    **{
        f"search {name}": partial(run_search, target, **options)
        for name, (target, options) in SEARCHES.items()
    },
}
