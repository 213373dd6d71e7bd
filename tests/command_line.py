"""Running the command line in the test process."""

from click.testing import CliRunner

from gamr.cli.main import main


def run_gamr(*arguments, exit_code=0):
    """Run ``gamr`` with ``arguments``, assert its ``exit_code``, and return click's result."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result
