"""``gamr doctor``: check the installation, and suggest a fix for the first failure."""

import json
import textwrap

import click

from gamr.cli.examples import format_examples
from gamr.cli.options.common import json_option, verbose_option
lazy from gamr.cli.installation import CheckResult, CheckStatus, run_checks

_STATUS_COLORS = {"ok": "green", "broken": "red", "skipped": "yellow"}


@click.command("doctor", epilog=format_examples("gamr doctor"))
@json_option
@verbose_option
@click.pass_context
def check_installation(context: click.Context, as_json: bool) -> None:
    """Check that Python, R, mgcv and rpy2 work, and suggest a fix if they do not."""
    results = []
    for result in run_checks():
        results.append(result)
        if not as_json:
            _print_check_result(result)
    all_passed = all(result.status is not CheckStatus.BROKEN for result in results)
    if as_json:
        # print_json is not used, because it imports pandas, which may be the broken component.
        checks = list(map(_serialize_check_result, results))
        click.echo(json.dumps({"ok": all_passed, "checks": checks}, indent=2))
    context.exit(0 if all_passed else 1)


def _print_check_result(result: CheckResult) -> None:
    status = click.style(f"{result.status:8}", fg=_STATUS_COLORS[result.status])
    text = result.detail + (f"\nFix: {result.suggested_fix}" if result.suggested_fix else "")
    click.echo(f"{status} {result.name:10} {textwrap.indent(text, ' ' * 20).lstrip()}")


def _serialize_check_result(result: CheckResult) -> dict[str, str | None]:
    return {
        "name": result.name,
        "status": result.status,
        "detail": result.detail,
        "remedy": result.suggested_fix,
    }
