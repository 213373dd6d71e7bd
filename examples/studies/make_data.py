"""Write the simulated tables for the study files in this directory. --small reduces their size."""

import sys
from pathlib import Path

from gamr import datasets

small = "--small" in sys.argv
tables = {
    "simulated": datasets.make_concurvity(150 if small else 1000, random_state=0),
    "new": datasets.make_concurvity(20, random_state=1),
    "applications": datasets.make_scorecard(2000 if small else 60_000, 8 if small else 20, 0),
    "visits": datasets.make_survey(*((100, 2) if small else (120, 4)), random_state=0),
}
for name, (X, y) in tables.items():
    X.join(y).to_csv(Path(__file__).with_name(f"{name}.csv"), index=False)
