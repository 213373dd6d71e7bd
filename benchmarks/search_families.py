"""Count how often each kind of search recovers planted causes and equals brute force.

Usage: python -m benchmarks.search_families [--seeds 5] [--rules adaptive] [--kinds ordinal]
"""

import argparse
from collections import Counter

from gamr import ExactSearch, HybridSearch
from tests.planted_families import (
    CAUSES,
    FAMILY_BY_KIND,
    find_best_by_brute_force,
    make_planted_data,
)


def check_seed(kind: str, rule: str, seed: int) -> dict[str, int]:
    """Return whether each check holds on the data of ``kind`` and ``seed``."""
    data = make_planted_data(kind, seed)
    options = {"family": FAMILY_BY_KIND[kind], "rule": rule, "k": 5, "grow_k": False}
    hybrid = HybridSearch(**options, random_state=0).fit(*data)
    exact = ExactSearch(**options, random_state=0).fit(*data)
    expected = list(find_best_by_brute_force(exact.result_).features)
    return {
        "both causes": int(set(CAUSES) <= set(hybrid.selected_)),
        "hybrid = brute force": int(hybrid.selected_ == expected),
        "proven": int(exact.proven_),
        "wrong proof": int(exact.proven_ and exact.selected_ != expected),
    }


def main() -> None:
    """Print the counts of each kind and rule."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--rules", nargs="+", default=["adaptive", "paper"])
    parser.add_argument("--kinds", nargs="+", default=list(FAMILY_BY_KIND))
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        for rule in arguments.rules:
            counts: Counter[str] = Counter()
            for seed in range(arguments.seeds):
                counts.update(check_seed(kind, rule, seed))
            print(f"{kind}, {rule}, of {arguments.seeds}: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
