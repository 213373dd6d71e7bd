"""The examples at the end of a command's help."""


def format_examples(*command_lines: str) -> str:
    """Return a click epilog that lists ``command_lines`` without wrapping them."""
    return "Examples:\n\n\b\n" + "\n".join(command_lines)
