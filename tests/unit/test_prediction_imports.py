"""The package gamr.prediction needs no library but numpy."""

from fresh_python import run_code


def test_prediction_modules_import_only_numpy():
    code = """
        import importlib, pkgutil, sys

        before = set(sys.modules)
        import gamr.prediction

        for module in pkgutil.iter_modules(gamr.prediction.__path__, "gamr.prediction."):
            importlib.import_module(module.name)
        imported = {name.partition(".")[0] for name in set(sys.modules) - before}
        print(*sorted(name for name in imported - sys.stdlib_module_names if name[0] != "_"))
    """

    assert run_code(code).stdout.split() == ["gamr", "numpy"]
