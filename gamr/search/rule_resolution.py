"""Resolution of ``rule="auto"``, from the search algorithm and from an existing checkpoint.

A job digest names every rule but the paper's, which was the only one in the first release. So a
checkpoint identifies the rule of its job, whichever release wrote it.
"""

from collections.abc import Callable, Collection, Sequence

from gamr._execution.checkpoint import read_job_digest
from gamr._utils.typing import PathLike
from gamr.errors import InputError
from gamr.search.config import RULE_NAMES, SearchConfig

AUTO_RULE = "auto"
PAPER_RULE = "paper"
RULE_CHOICES = (AUTO_RULE, *RULE_NAMES)


def get_requested_rule(rule: str, variant: str | None) -> str:
    """Return ``rule``, or the paper's rule if it is "auto" and ``variant`` is the paper's."""
    return PAPER_RULE if rule == AUTO_RULE and variant == "paper" else rule


def fill_default_rule(rule: str, default: str = SearchConfig.rule) -> str:
    """Return ``rule``, or ``default`` if it is "auto"."""
    return default if rule == AUTO_RULE else rule


def resolve_rules(
    requested: Sequence[str],
    checkpoint_path: PathLike | None,
    compute_digests: Callable[[Sequence[str]], Collection[str]],
) -> list[str]:
    """Replace each "auto" in ``requested`` with the rule of the checkpoint, or else the default.

    Parameters
    ----------
    requested : sequence of str
        The rule of each search in a job.
    checkpoint_path : str, Path or None
        The job's checkpoint, which need not exist.
    compute_digests : callable
        Maps one rule for each search to the digests that identify the job under those rules.

    Raises
    ------
    InputError
        If the checkpoint is of the same job, under another rule than one in ``requested``.
    """
    default_rules = list(map(fill_default_rule, requested))
    if not requested or (stored_digest := read_job_digest(checkpoint_path)) is None:
        return default_rules
    for name in RULE_NAMES:
        rules = [fill_default_rule(rule, name) for rule in requested]
        if stored_digest in compute_digests(rules):
            return rules
    for name in RULE_NAMES:
        if stored_digest in compute_digests([name] * len(requested)):
            conflicting = next(rule for rule in requested if rule not in (name, AUTO_RULE))
            raise InputError(
                f"The checkpoint {str(checkpoint_path)!r} was created with rule={name!r}, but "
                f"this job has rule={conflicting!r}. Use rule={name!r} (--rule {name}) to resume "
                "it, or specify another path."
            )
    return default_rules  # Opening the checkpoint reports that it is of another job.
