"""Count the seeds on which a search reaches the best known score under the paper's rule.

python benchmarks/hit_rate.py ../shared [--data concrete] [--variant guided] [--seeds 30]
"""

from collections import Counter
from pathlib import Path

import click
from timing import PROBLEMS, describe_machine

import gamr

VARIANTS = ("guided", "paper")
IN_THE_PAPER = ("concrete", "simulated")  # It gives hit rates for these, over 30 runs.


@click.command(help=__doc__)
@click.argument("shared", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--data", "names", type=click.Choice(PROBLEMS), multiple=True, default=list(PROBLEMS))
@click.option(
    "--variant",
    "variants",
    type=click.Choice(VARIANTS),
    multiple=True,
    help="By default both on concrete and simulated, and guided on the rest.",
)
@click.option(
    "--seeds",
    "n_seeds",
    type=click.IntRange(1),
    help="By default 30 on concrete and simulated, and 5 on the rest.",
)
@click.option("--jobs", default=2, show_default=True)
def main(
    shared: Path, names: tuple[str, ...], variants: tuple[str, ...], n_seeds: int | None, jobs: int
) -> None:
    """Print each hit rate, and every answer that was given."""
    click.echo(describe_machine())
    for name in names:
        problem, in_the_paper = PROBLEMS[name], name in IN_THE_PAPER
        X, y = problem.load_data(shared)
        seeds = range(n_seeds or (30 if in_the_paper else 5))
        for variant in variants or (VARIANTS if in_the_paper else ["guided"]):
            answers: Counter[tuple[float, str]] = Counter()
            for seed in seeds:
                search = gamr.HybridSearch(
                    rule="paper", variant=variant, random_state=seed, n_jobs=jobs
                )
                search.fit(X, y)
                answers[round(search.score_, 6), ", ".join(search.selected_)] += 1
            hits = sum(n for (score, _), n in answers.items() if problem.is_reached_by(score))
            click.echo(
                f"\n{name}, {variant}: {hits} of {len(seeds)} reach {problem.best_score:.6f}"
            )
            for (score, features), n in sorted(answers.items(), reverse=True):
                click.echo(f"  {n:3} × {score:.6f}  {features or '(none feasible)'}")


if __name__ == "__main__":
    main()
