"""Compare estimate_marginal_effects with avg_slopes of R's marginaleffects, on eight families.

python benchmarks/marginal_effects_parity.py RSCRIPT

RSCRIPT is the path of an Rscript with mgcv and marginaleffects (conda-forge: r-marginaleffects).
"""

import os
import subprocess
import tempfile
from io import StringIO
from pathlib import Path

import click
import numpy as np
import pandas as pd

import gamr

ROW_COUNT = 500
TOLERANCE = 1e-4
FORMULAS = {
    "gaussian": "real ~ f + s(x, by = f) + log(z) * flag",
    "binomial": "success ~ f * z + s(x) + flag",
    "poisson": "count ~ f + te(x, z) + flag + offset(log(exposure))",
    'Gamma("log")': "positive ~ f + s(x) + s(sqrt(z))",
    "inverse.gaussian": "positive ~ f + s(x) + z",
    "nb": "count ~ f + s(x) + z:flag",
    "tw": "count ~ f + s(x) + s(z)",
    "betar": "proportion ~ f + s(x) + I(z^2)",
}


def make_data() -> pd.DataFrame:
    """Simulate a target for each family, from the same features."""
    generator = np.random.default_rng(0)
    x, z, exposure = generator.uniform([0, 1, 1], [1, 3, 4], (ROW_COUNT, 3)).T
    f, flag = generator.choice(list("abc"), ROW_COUNT), generator.integers(0, 2, ROW_COUNT)
    signal = np.sin(4 * x) * (1 + 0.5 * (f == "c")) + 0.3 * z + 0.4 * (f == "b") - 0.5 * flag
    probability = 1 / (1 + np.exp(-signal))
    targets = {
        "real": generator.normal(signal, 0.4),
        "success": generator.binomial(1, probability),
        "count": generator.poisson(exposure * np.exp(signal / 2)),
        "positive": generator.gamma(20, (4 + signal) / 20),
        "proportion": generator.beta(20 * probability, 20 * (1 - probability)),
    }
    return pd.DataFrame({"x": x, "z": z, "exposure": exposure, "f": f, "flag": flag} | targets)


def run_marginaleffects(rscript: Path, data: pd.DataFrame) -> pd.DataFrame:
    """Return R's effects under gamr's names, with the number of each formula as ``case``."""
    cases = [text for family, formula in FORMULAS.items() for text in (formula, family)]
    # These would direct another installation of R to the one that gamr uses.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("R_")}
    with tempfile.TemporaryDirectory() as directory:
        data.to_csv(path := Path(directory, "data.csv"), index=False)
        command = [
            rscript,
            "--vanilla",
            Path(__file__).with_name("marginaleffects.R"),
            path,
            *cases,
        ]
        output = subprocess.check_output(command, text=True, env=environment)
    table = pd.read_csv(StringIO(output)).rename(columns={"term": "feature", "std.error": "se"})
    return table.assign(
        contrast=table.contrast.replace("dY/dX", "slope").str.replace(" - ", " vs ")
    )


@click.command(help=__doc__)
@click.argument("rscript", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def main(rscript: Path) -> None:
    """Print the largest differences for each family, and fail if one is above TOLERANCE."""
    data, keys, failed = make_data(), ["feature", "contrast"], []
    reference = run_marginaleffects(rscript, data)
    for case, (family, formula) in enumerate(FORMULAS.items(), 1):
        expected = reference[reference.case == case].set_index(keys)[["estimate", "se"]]
        model = gamr.gam(formula, data, family, method="REML")
        actual = model.estimate_marginal_effects().set_index(keys)
        differences = (actual.loc[expected.index, expected.columns] - expected).abs()
        absolute, relative = differences.max(), (differences / expected.abs()).max()
        click.echo(
            f"{family}: {len(expected)} of {len(actual)} effects; estimate {absolute.estimate:.1e} "
            f"(relative {relative.estimate:.1e}), se {absolute.se:.1e} (relative {relative.se:.1e})"
        )
        failed += [family] * (not (differences <= TOLERANCE).all(axis=None))
    if failed:
        raise click.ClickException(f"Differences above {TOLERANCE}: {', '.join(failed)}.")


if __name__ == "__main__":
    main()
