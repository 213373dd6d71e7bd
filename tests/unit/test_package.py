"""The root package and its lazy exports. Each test needs a process in which none is resolved."""

import re
from pathlib import Path

from fresh_python import run_code

import gamr


def test_dir_lists_exports_without_importing_them():
    run_code(
        """
        import sys, gamr
        assert dir(gamr) == sorted(gamr.__all__)
        assert gamr.__version__
        assert not hasattr(gamr, "absent")
        assert "numpy" not in sys.modules
        """
    )


def test_star_import_resolves_all_exports():
    run_code(
        """
        import inspect, gamr
        from gamr import *
        for name in gamr.__all__:
            value = globals()[name]
            assert callable(value) or inspect.ismodule(value), name
        """
    )


def test_help_documents_lazy_exports():
    stdout = run_code("import gamr; help(gamr)").stdout

    assert "class HybridSearch" in stdout
    assert "concurvity_path(" in stdout


def test_exports_support_pickle():
    run_code(
        """
        import pickle, gamr
        assert pickle.loads(pickle.dumps(gamr.compare)) is gamr.compare
        assert pickle.loads(pickle.dumps(gamr.HybridSearch(k=5))).k == 5
        """
    )


def test_subpackages_resolve_before_and_after_explicit_import():
    run_code(
        """
        import gamr.datasets
        from gamr import selection
        assert gamr.datasets.make_concurvity
        assert selection.Lasso is gamr.selection.Lasso
        """
    )


def test_logger_is_silent_by_default():
    # `import gamr` adds no NullHandler, because importing logging would slow a cold start. Without
    # a handler, Python prints only warnings and above.
    source = "".join(path.read_text() for path in Path(gamr.__file__).parent.rglob("*.py"))
    assert not re.findall(r"logger\.(?:warning|error|exception|critical|log)\(", source)

    process = run_code("import logging, gamr; logging.getLogger('gamr.search').info('text')")

    assert process.stderr == ""
