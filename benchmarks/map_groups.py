"""Compare the map's clusters with the four groups of Pfitzinger's article.

The default is the article's headline case: next month's CPI inflation, at most 30 features and 100
resamples of calendar years. The study is loaded from STUDY if that file exists, and otherwise is
run and saved there. Load only a file that you wrote, because it is a pickle.
"""

import argparse
import pickle
from pathlib import Path

import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

import gamr

SEED = 0
# The article describes these as near the penalised regressions, and not as members of their group.
NEAR_PENALISED = ["Correlation", "MRMR", "RandomForest"]
# InformationGain and SequentialReplacement have no group here, and are not scored.
ARTICLE_GROUPS = {
    "penalised": ["Lasso", "ElasticNet", "AdaptiveLasso", "GradientBoosting", *NEAR_PENALISED],
    "model sampling": [
        *("BMA", "BayesianLasso", "SpikeAndSlab"),
        *("ForwardAIC", "ForwardLOOCV", "Genetic"),
    ],
    "backward": ["BackwardAIC", "BackwardLOOCV", "GETS", "PLSR"],
    "peripheral": ["RReliefF", "LaplacianScore", "FOSMOD", "PCR"],
}


def run_study(options: argparse.Namespace):
    """Return the map of the 23 algorithms on the transformed FRED-MD table."""
    table = pd.read_csv(options.data, index_col="date")
    return gamr.selection_map(
        table.filter(regex="^(?!lead_)"),
        table[f"lead_{options.target}"],
        max_features=options.max_features,
        n_resamples=options.resamples,
        groups=table.index.str[:4],
        random_state=SEED,
        n_jobs=options.jobs,
    )


def describe_agreement(clusters: pd.Series, groups: pd.Series) -> str:
    """Score ``clusters`` against ``groups``, under the one-to-one matching that agrees most.

    Both are indexed by method. Only the methods of ``groups`` are scored.
    """
    clusters = clusters[groups.index]
    counts = pd.crosstab(clusters, groups)
    rows, columns = linear_sum_assignment(counts, maximize=True)
    matching = dict(zip(counts.index[rows], counts.columns[columns], strict=True))
    mismatches = groups.index[clusters.map(matching) != groups]
    return (
        f"{len(groups) - len(mismatches)} of {len(groups)} as in the article, adjusted Rand index "
        f"{adjusted_rand_score(groups, clusters):.2f}; different: {', '.join(mismatches) or 'none'}"
    )


def print_agreement(study) -> None:
    """Print the study, its four clusters, and their agreement with `ARTICLE_GROUPS`."""
    print(study, end="\n\n")
    table = study.clusters(len(ARTICLE_GROUPS))
    for (cluster, is_outlier), members in table.groupby(["cluster", "outlier"])["method"]:
        print(f"Cluster {cluster}{' (outliers)' * int(is_outlier)}: {', '.join(members)}")
    clusters = table.set_index("method")["cluster"]
    groups = pd.Series({name: group for group, names in ARTICLE_GROUPS.items() for name in names})
    print(f"\nAll with a group: {describe_agreement(clusters, groups)}")
    core_agreement = describe_agreement(clusters, groups.drop(NEAR_PENALISED))
    print(f"Without {', '.join(NEAR_PENALISED)}: {core_agreement}")
    correlation = study.table["rank"].corr(study.table["diversity"])
    print(f"Correlation of mean rank and diversity: {correlation:.2f}")


def main() -> None:
    """Load or run the study, and print its agreement with the article."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", metavar="STUDY", type=Path, help="the pickle to load or to write")
    parser.add_argument("--data", type=Path, help="fred_md_transformed.csv, to run the study")
    parser.add_argument("--target", default="CPIAUCSL")
    parser.add_argument("--max-features", type=int, default=30)
    parser.add_argument("--resamples", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--figure", type=Path, help="where to save the plot of the map")
    options = parser.parse_args()

    if options.study.exists():
        study = pickle.loads(options.study.read_bytes())
    elif options.data and options.study.parent.is_dir():
        study = run_study(options)
        options.study.write_bytes(pickle.dumps(study))
    else:
        parser.error("STUDY does not exist. To run it, pass --data and an existing directory.")
    print_agreement(study)
    if options.figure:
        study.plot().savefig(options.figure, dpi=110)


if __name__ == "__main__":
    main()
