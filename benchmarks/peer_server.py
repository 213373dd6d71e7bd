"""Run the tasks of peer_speed.py with one package, in an environment that may lack the others.

python benchmarks/peer_server.py gamr|gamrs|whittaker

Each line of input is a JSON request. Its reply has the CPU seconds and, for a fit, predictions.
"""

import json
import re
import sys
import time
import timeit
import warnings
from importlib import import_module
from types import SimpleNamespace

import pandas as pd


class Gamr:
    """gamr with its defaults, or with bam for the task "large"."""

    load_code = "import gamr; model = gamr.load(path)"

    def __init__(self) -> None:
        self.package = import_module("gamr")

    def fit_model(self, request: SimpleNamespace, X: pd.DataFrame, y: pd.Series) -> object:
        """Fit the model of ``request``."""
        is_binary = request.family == "binomial"
        estimator = self.package.GAMClassifier if is_binary else self.package.GAMRegressor
        fitter = "bam" if request.task == "large" else "gam"
        return estimator(request.formula, family=request.family, fitter=fitter).fit(X, y)

    def predict_rows(self, model: object, X: pd.DataFrame) -> object:
        """Return the expected target of each row."""
        return model.predict_response(X)


class Gamrs:
    """gamrs, which has cubic regression splines in place of thin plate splines of one column."""

    load_code = "import gamrs; model = gamrs.GamPredictor.load(path)"

    def __init__(self) -> None:
        self.package = import_module("gamrs")

    def fit_model(self, request: SimpleNamespace, X: pd.DataFrame, y: pd.Series) -> object:
        """Fit the model of ``request`` by its ``method``."""
        terms = [self.package.CrTerm(name, k=10) for name in request.smooths]
        if request.tensor:
            sizes = (request.tensor_k,) * len(request.tensor)
            terms.append(self.package.TeTerm(cols=tuple(request.tensor), k=sizes))
        if request.group:
            terms.append(self.package.ReTerm(request.group))
        model = self.package.Gam(terms=terms, family=request.family, method=request.method)
        return model.fit(X.astype(float), y.astype(float))

    def predict_rows(self, model: object, X: pd.DataFrame) -> object:
        """Return the expected target of each row."""
        return model.predict(X.astype(float), scale="response")


class Whittaker:
    """Whittaker with cubic regression splines, since its thin plate set-up is cubic in the rows."""

    load_code = None

    def __init__(self) -> None:
        self.package = import_module("whittaker")

    def fit_model(self, request: SimpleNamespace, X: pd.DataFrame, y: pd.Series) -> object:
        """Fit the model of ``request`` by REML."""
        names = {"gaussian": "Gaussian", "binomial": "Binomial", "nb": "NegativeBinomial"}
        family = getattr(self.package, names[request.family])()
        terms = re.sub(r"\bs\((\w+)\)", r's(\1, bs="cr")', request.formula)
        model = self.package.GAM(f"y ~ {terms}", family)
        model.fit(X.assign(y=y).astype(float), method="REML")
        return model

    def predict_rows(self, model: object, X: pd.DataFrame) -> object:
        """Return the expected target of each row."""
        return model.predict(X.astype(float)).values


type Adapter = Gamr | Gamrs | Whittaker


def time_fit(adapter: Adapter, request: SimpleNamespace) -> dict:
    """Time one fit, and predict its first rows."""
    X = pd.read_csv(request.table_path)
    y = X.pop("y")
    if request.group:
        X[request.group] = X[request.group].astype("category")
    start = time.process_time()
    model = adapter.fit_model(request, X, y)
    seconds = time.process_time() - start
    predictions = adapter.predict_rows(model, X.head(request.compared_row_count))
    return {"seconds": seconds, "predictions": list(map(float, predictions))}


def time_predictions(adapter: Adapter, request: SimpleNamespace) -> dict:
    """Save a default model of an array, and time its predictions of one row and of all rows."""
    table = pd.read_csv(request.table_path)
    y, X = table.pop("y").to_numpy(), table.to_numpy().copy(order="C")
    estimator = getattr(adapter.package, "GAMRegressor", None) or adapter.package.Gam
    model = estimator().fit(X, y)
    model.save(request.model_path)
    reply = {"load_code": adapter.load_code}
    for name, rows in {"one row": X[:1], "all rows": X}.items():
        timer = timeit.Timer(lambda rows=rows: model.predict(rows), timer=time.process_time)
        count, seconds = timer.autorange()
        reply[name] = seconds / count
    return reply


def main() -> None:
    """Answer each request on the standard input."""
    warnings.simplefilter("ignore")
    adapter = {"gamr": Gamr, "gamrs": Gamrs, "whittaker": Whittaker}[sys.argv[1]]()
    for line in sys.stdin:
        request = SimpleNamespace(json.loads(line))
        run = time_predictions if request.task == "predict" else time_fit
        print(json.dumps(run(adapter, request)), flush=True)


if __name__ == "__main__":
    main()
