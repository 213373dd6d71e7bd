"""Repeat the experiments of Kovács, "Feature selection algorithms in GAMs under concurvity".

The data directory holds NAME_train.csv and NAME_test.csv for concrete, simulated and credit.
docs/guide/paper.md discusses the results.
"""

import argparse
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

import gamr
from gamr.selection import MRMR, HSICLasso

PARTS = ("tables", "figures", "tuning")
DEFAULT_METHODS = (
    "FullModel",
    "Stepwise",
    "GAMBoost",
    "ModifiedBackfitting",
    "Cosso",
    "DoublePenalty",
    "ShrinkageSmooth",
    "Garrote",
)

# The test score and number of features (None where unrecorded) of the paper's Tables 3 to 5, as
# the author's scripts note them: github.com/KoLa992/Hybrid-algorithm-for-GAMs.
PUBLISHED = {
    #                       concrete       simulated       credit
    "FullModel":           ((0.881, 8),    (0.850, 7),     (0.769, 23)),
    "Stepwise":            ((0.881, 7),    (0.851, 4),     (0.768, 13)),
    "GAMBoost":            ((0.892, 8),    (0.797, 7),     (0.761, 14)),
    "ModifiedBackfitting": ((0.880, 5),    (0.843, 5),     (0.765, 16)),
    "Cosso":               ((0.850, 5),    (0.815, 4),     (0.701, 7)),
    "DoublePenalty":       ((0.881, None), (0.852, None),  (0.768, 20)),
    "ShrinkageSmooth":     ((0.877, 8),    (0.852, None),  (0.767, 21)),
    "Garrote":             ((0.782, 8),    (0.855, 5),     (0.767, 21)),
    "MRMR":                ((0.816, 4),    (0.479, 3),     (0.744, 6)),
    "HSICLasso":           ((0.864, 5),    (0.768, 3),     (0.741, 5)),
    "CART":                (None,          None,           (0.641, 1)),
    "RandomForestRFE":     (None,          None,           (0.759, None)),
    "HybridSearch":        ((0.844, 4),    (0.853, 3),     (0.749, 3)),
}  # fmt: skip

# The values that the author tried on concrete, as settings of HybridSearch.
TUNING = {
    "memory size": {size: {"memory_size": size} for size in (5, 10, 15, 20)},
    "first HMCR": {p: {"hmcr": (p, 0.35)} for p in (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7)},
    "last HMCR": {p: {"hmcr": (0.05, p)} for p in (0.2, 0.35, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)},
    "first mutation": {p: {"mutation": (p, 0.1)} for p in (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)},
    "last mutation": {p: {"mutation": (0.9, p)} for p in (0.1, 0.2, 0.3, 0.4, 0.6, 0.7)},
}


@dataclass(frozen=True)
class Experiment:
    """One of the paper's data sets, with the settings that it gave the methods there."""

    name: str
    target: str
    mrmr_count: int
    hsic_count: int
    search: dict = field(default_factory=dict)
    further_methods: tuple[str, ...] = ()
    baseline_dummies: tuple[str, ...] = ()

    def load_data(self, directory: Path, part: str) -> tuple[pd.DataFrame, pd.Series]:
        """Read the "train" or "test" rows, with each category as dummies."""
        table = pd.read_csv(directory / f"{self.name}_{part}.csv")
        X = pd.get_dummies(table.drop(columns=self.target), dtype=int)
        return X.drop(columns=list(self.baseline_dummies)), table[self.target]

    def create_methods(self) -> dict:
        """Return the methods by label. The paper describes one mRMR, and ran another."""
        return {name: name for name in (*DEFAULT_METHODS, *self.further_methods)} | {
            "MRMR": MRMR(criterion="pearson", max_features=self.mrmr_count),
            "MRMR by HSIC": MRMR(criterion="hsic", max_features=self.mrmr_count),
            "HSICLasso": HSICLasso(max_features=self.hsic_count),
            "HybridSearch": gamr.HybridSearch(variant="paper", **self.search),
        }


EXPERIMENTS = {
    "concrete": Experiment("concrete", "CompressiveStrength", mrmr_count=4, hsic_count=5),
    "simulated": Experiment("simulated", "Y", mrmr_count=3, hsic_count=3),
    "credit": Experiment(
        "credit",
        "default_nextMonth",
        mrmr_count=6,
        hsic_count=5,
        search={
            "memory_size": 60,
            "n_generations": 6,
            "subsample": 5000,
            "n_restarts": 6,
            "fitter": "bam",
        },
        further_methods=("CART", "RandomForestRFE"),
        baseline_dummies=("SEX_female", "EDUCATION_other", "MARRIAGE_other"),
    ),
}


def run_comparison(experiment: Experiment, methods: dict, options: argparse.Namespace):
    """Run some methods on the paper's own split."""
    return gamr.compare(
        *experiment.load_data(options.data, "train"),
        methods,
        test=experiment.load_data(options.data, "test"),
        n_repeats=options.repeats,
        random_state=options.seed,
        n_jobs=options.jobs,
    )


def print_table(experiment: Experiment, comparison) -> None:
    """Print our results, then our scores and counts beside the published ones."""
    column = list(EXPERIMENTS).index(experiment.name)
    published = pd.DataFrame(
        {method: figures[column] for method, figures in PUBLISHED.items() if figures[column]},
        index=["published", "published_features"],
    )
    table = comparison.table.set_index("method").join(published.T)
    scores = table[["test_score", "best_of_repeats", "published"]].astype(float).round(3)
    counts = (
        table[["n_features", "published_features"]].astype("Int64").astype("string").fillna("-")
    )
    print(f"\n== {experiment.name} ==\n\n{comparison}\n")
    print(scores.join(counts).to_string(na_rep="-", index_names=False))


def draw_figures(experiment: Experiment, comparison, options: argparse.Namespace) -> None:
    """Draw the data, the comparison, and the effects in the search's best model."""
    X, y = experiment.load_data(options.data, "train")
    selected = comparison.table.set_index("method").loc["HybridSearch", "best_selected"]
    figures = {"selections": comparison.plot_selections(), "scores": comparison.plot_scores()}
    if selected:
        model = gamr.GAMClassifier() if comparison.family == "binomial" else gamr.GAMRegressor()
        model.fit(X[list(selected)], y)
        figures |= {"effects": model.plot(), "diagnostics": model.plot_diagnostics()}
    plotted_columns = list(X) if X.shape[1] <= 8 else list(selected or X.columns[:8])
    figures["pairs"] = gamr.plot_pairs(X[plotted_columns].join(y))
    for name, figure in figures.items():
        save_figure(figure, options.output / f"{experiment.name}-{name}.png")


def run_tuning(options: argparse.Namespace) -> None:
    """Change one setting at a time, and count the runs that end at concrete's proven optimum."""
    concrete = EXPERIMENTS["concrete"]
    exact = gamr.ExactSearch(rule="paper", progress=False).fit(
        *concrete.load_data(options.data, "train")
    )
    searches = {
        (parameter, value): gamr.HybridSearch(variant="paper", **settings)
        for parameter, trials in TUNING.items()
        for value, settings in trials.items()
    }
    # The defaults come up under every parameter, and need to run only once.
    runs = run_comparison(
        concrete, {repr(search): search for search in searches.values()}, options
    ).runs
    runs["optimum"] = [selected == tuple(exact.selected_) for selected in runs["selected"]]
    means = runs.groupby("method")[["optimum", "seconds"]].mean()
    table = means.loc[list(map(repr, searches.values()))].set_axis(
        pd.MultiIndex.from_tuples(searches)
    )
    print(f"\n== Fraction of {options.repeats} runs that find {', '.join(exact.selected_)} ==\n")
    print(table.round(2).to_string())

    figure = Figure(figsize=(2.4 * len(TUNING), 2.8), layout="constrained")
    axes = figure.subplots(ncols=len(TUNING), sharey=True)
    for ax, parameter in zip(axes, TUNING, strict=True):
        ax.plot(table.loc[parameter, "optimum"], "o-")
        ax.set(xlabel=parameter, ylim=(-0.05, 1.05))
    axes[0].set_ylabel("Fraction of runs at the optimum")
    save_figure(figure, options.output / "concrete-tuning.png")


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure, and print its path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=150)
    print(f"Wrote {path}")


def main() -> None:
    """Run the parts that the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory of CSV files")
    parser.add_argument("--datasets", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--repeats", type=int, default=1, help="the paper has 30")
    parser.add_argument("--output", type=Path, default=Path("paper-figures"))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()

    compared = options.datasets if {"tables", "figures"} & set(options.parts) else []
    for name in [*compared, *["concrete"] * ("tuning" in options.parts)]:
        for path in (options.data / f"{name}_{part}.csv" for part in ("train", "test")):
            if not path.is_file():
                parser.error(f"There is no file {path}.")
    for experiment in map(EXPERIMENTS.get, compared):
        comparison = run_comparison(experiment, experiment.create_methods(), options)
        if "tables" in options.parts:
            print_table(experiment, comparison)
        if "figures" in options.parts:
            draw_figures(experiment, comparison, options)
    if "tuning" in options.parts:
        run_tuning(options)


if __name__ == "__main__":
    main()
