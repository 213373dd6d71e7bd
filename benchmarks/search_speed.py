"""Time gamr's search and the published search in plain R, alternately on the same machine.

python benchmarks/search_speed.py ../shared [--part concrete-warm] [--part credit] ...
"""

import io
import json
import sys
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import mean

import click
import pandas as pd
from timing import PROBLEMS, ReferenceProblem, describe_machine, find_rscript, run_process

import gamr
from gamr.search.config import RULE_NAMES

PARTS = ("concrete-warm", "concrete-process", "crime", "credit")
CREDIT_SETTINGS = (60, 6, 5000)  # The paper's memory, generations and rows.
RUNS_IN_A_TRIAL = 6


@dataclass(frozen=True)
class TimedSearch:
    """One search: how long it took and what it found."""

    seconds: float
    selection: str
    peak_bytes: int = 0


@dataclass(frozen=True)
class SearchBenchmark:
    """The four ways to run a search."""

    shared: Path
    cores: int
    rule: str = "adaptive"

    def run_gamr_warm(self, problem: ReferenceProblem, seed: int) -> TimedSearch:
        """Read the data and search, in this process."""
        start = time.perf_counter()
        search = gamr.HybridSearch(rule=self.rule, random_state=seed, n_jobs=self.cores)
        search.fit(*problem.load_data(self.shared))
        return TimedSearch(
            time.perf_counter() - start, format_selection(search.selected_, search.score_)
        )

    def run_gamr_process(self, problem: ReferenceProblem, seed: int) -> TimedSearch:
        """Run ``gamr select``."""
        command = [sys.executable, "-m", "gamr", "select", problem.get_path(self.shared), "--json"]
        options = [
            "--target",
            problem.target,
            "--seed",
            seed,
            "--jobs",
            self.cores,
            "--rule",
            self.rule,
        ]
        run = run_process(command + options)
        result = json.loads(run.output)
        return TimedSearch(
            run.seconds, format_selection(result["selected"], result["score"]), run.peak_bytes
        )

    def run_baseline(
        self, problem: ReferenceProblem, seed: int, *settings: int, warm: bool = False
    ) -> TimedSearch:
        """Run ``plain_search.R``; if ``warm``, leave its start-up out of the time."""
        scripts = [Path(__file__).with_name("warm_baseline.R")] if warm else []
        scripts.append(self.shared / "reference" / "plain_search.R")
        task = [problem.get_path(self.shared), problem.target, problem.family, seed, self.cores]
        run = run_process([find_rscript(), "--vanilla", *scripts, *task, *settings])
        best = pd.read_csv(io.StringIO(run.output), keep_default_na=False).iloc[0]
        selection = format_selection(
            best["subset"].split("+") if best["feasible"] else [], best["score"]
        )
        return TimedSearch(best["seconds"] if warm else run.seconds, selection)


def format_selection(features: Sequence[str], score: float) -> str:
    """Format `features` and `score` on one line."""
    return f"{score:.4f} {', '.join(features)}" if len(features) else "nothing feasible"


def print_comparison(
    title: str, gamr_runs: Sequence[TimedSearch], baseline: Sequence[TimedSearch], scale: int = 1
) -> None:
    """Print both sides, and the ratio of their mean times."""
    click.echo(f"\n{title}")
    for side, search_runs in (("gamr", gamr_runs), ("baseline", baseline)):
        seconds = [search_run.seconds for search_run in search_runs]
        peak = max(search_run.peak_bytes for search_run in search_runs)
        click.echo(
            f"  {side:9} mean {mean(seconds):.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"
            + (f", peak memory {peak / 1e9:.2f} GB" if peak else "")
        )
        for selection, n in Counter(
            search_run.selection for search_run in search_runs
        ).most_common():
            click.echo(f"    {n} × {selection}")
    ratio = scale * mean(run.seconds for run in baseline) / mean(run.seconds for run in gamr_runs)
    against = f"a trial of {scale} baseline runs" if scale > 1 else "the baseline"
    click.echo(f"  gamr is {ratio:.2f} times as fast as {against}")


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--seeds", "n_seeds", type=click.IntRange(1), default=6, show_default=True)
@click.option("--cores", default=2, show_default=True, help="For each side.")
@click.option("--rule", type=click.Choice(RULE_NAMES), default="adaptive", show_default=True)
@click.option(
    "--credit-baseline-runs",
    type=click.IntRange(1),
    default=1,
    show_default=True,
    help="Each takes minutes. Their mean is scaled to a trial of six.",
)
def main(
    shared: Path,
    parts: tuple[str, ...],
    n_seeds: int,
    cores: int,
    rule: str,
    credit_baseline_runs: int,
) -> None:
    """Run the chosen parts."""
    benchmark, seeds = SearchBenchmark(shared, cores, rule), range(1, n_seeds + 1)
    concrete, credit = PROBLEMS["concrete"], PROBLEMS["credit"]
    click.echo(describe_machine())

    if "concrete-warm" in parts:
        gamr.HybridSearch(random_state=0).fit(*gamr.datasets.make_concurvity(200, random_state=0))
        pairs = [
            (benchmark.run_gamr_warm(concrete, s), benchmark.run_baseline(concrete, s, warm=True))
            for s in seeds
        ]
        print_comparison("concrete, once R has started", *zip(*pairs, strict=True))

    on_concrete = cache(lambda seed: benchmark.run_baseline(concrete, seed))
    for part, problem, title in (
        ("concrete-process", concrete, "concrete, whole process"),
        (
            "crime",
            PROBLEMS["crime"],
            "communities_crime against the baseline on concrete, whole process",
        ),
    ):
        if part in parts:
            pairs = [(benchmark.run_gamr_process(problem, s), on_concrete(s)) for s in seeds]
            print_comparison(title, *zip(*pairs, strict=True))

    if "credit" in parts:
        gamr_runs = [benchmark.run_gamr_process(credit, s) for s in seeds]
        runs = [
            benchmark.run_baseline(credit, s + 1, *CREDIT_SETTINGS)
            for s in range(credit_baseline_runs)
        ]
        print_comparison("credit, whole process", gamr_runs, runs, scale=RUNS_IN_A_TRIAL)


if __name__ == "__main__":
    main()
