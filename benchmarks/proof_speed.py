"""Time the proofs as whole processes, beside brute force in plain R and a baseline trial.

python benchmarks/proof_speed.py ../shared [--part concrete] [--trial-seconds 2924]
"""

import json
import sys
from pathlib import Path
from statistics import mean

import click
from search_speed import CREDIT_SETTINGS, RUNS_IN_A_TRIAL, SearchBenchmark
from timing import PROBLEMS, ReferenceProblem, describe_machine, find_rscript, run_process

PARTS = ("concrete", "credit-fixed-k", "credit")
CORES = 2


def time_proof(shared: Path, problem: ReferenceProblem, *options: str) -> float:
    """Run ``gamr select --exact --rule paper``, print what it found, and return the seconds."""
    command = [
        sys.executable,
        "-m",
        "gamr",
        "select",
        problem.get_path(shared),
        "--exact",
        "--json",
    ]
    run = run_process(
        [*command, "--target", problem.target, "--jobs", CORES, "--rule", "paper", *options]
    )
    result = json.loads(run.output)
    click.echo(
        f"  {run.seconds:.1f} s, {run.peak_bytes / 1e9:.2f} GB, {result['n_judged']} evaluated, "
        f"proven: {result['proven']}, {result['score']:.6f} {', '.join(result['selected'])}"
    )
    return run.seconds


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", "parts", type=click.Choice(PARTS), multiple=True, default=PARTS)
@click.option("--trial-seconds", type=float, help="From search_speed.py, to save timing it again.")
def main(shared: Path, parts: tuple[str, ...], trial_seconds: float | None) -> None:
    """Run the chosen parts."""
    click.echo(describe_machine())
    concrete, credit = PROBLEMS["concrete"], PROBLEMS["credit"]
    if "concrete" in parts:
        click.echo("concrete")
        gamr_seconds = [time_proof(shared, concrete) for _ in range(2)]
        brute_force = [
            find_rscript(),
            "--vanilla",
            shared / "reference" / "judge.R",
            concrete.get_path(shared),
        ]
        plain = run_process([*brute_force, concrete.target, concrete.family, "all"]).seconds
        gamr_seconds += [time_proof(shared, concrete) for _ in range(2)]
        click.echo(
            f"  {plain / mean(gamr_seconds):.1f} times as fast as evaluating all ({plain:.1f} s)"
        )
    for part, options in (("credit-fixed-k", ["--fixed-k"]), ("credit", [])):
        if part in parts:
            if trial_seconds is None:
                run = SearchBenchmark(shared, CORES).run_baseline(credit, 1, *CREDIT_SETTINGS)
                trial_seconds = RUNS_IN_A_TRIAL * run.seconds
            click.echo(part)
            ratio = trial_seconds / time_proof(shared, credit, *options)
            click.echo(f"  {ratio:.1f} times as fast as a baseline trial ({trial_seconds:.0f} s)")


if __name__ == "__main__":
    main()
