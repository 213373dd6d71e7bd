"""The syntax tree of a formula. R's parser builds it, and nothing evaluates it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

from gamr._r import call
from gamr.errors import InputError

# Far beyond any real formula. They bound the time of parsing and the depth of recursion.
MAX_LENGTH = 20_000
MAX_DEPTH = 30
# A quoted name or string, or else a space that R does not parse, such as a no-break space.
QUOTED_OR_UNICODE_SPACE = re.compile(r"""(([`'"])(?:\\.|(?!\2)[^\\])*\2)|[^\S\x00-\x7f]""")
SURVIVAL_FUNCTIONS = ("Surv", "survival::Surv")


@dataclass(frozen=True, slots=True)
class Node:
    """A name, a constant or a call.

    Attributes
    ----------
    text : str
        The name, the function's name, or the constant as R deparses it.
    keywords : tuple of str
        The keyword of each argument as R deparses it, or "" for a positional argument.
    """

    kind: Literal["name", "number", "string", "call"]
    text: str
    arguments: tuple[Node, ...] = ()
    keywords: tuple[str, ...] = ()

    @classmethod
    def from_r(cls, tree: dict[str, Any]) -> Self:
        """Convert ``tree``, a result of the R function ``build_syntax_tree``."""
        arguments = tuple(map(cls.from_r, tree.get("arguments", ())))
        return cls(tree["kind"][0], tree["text"][0], arguments, tuple(tree.get("keywords", ())))

    @property
    def function(self) -> str | None:
        """The function or operator that this node calls; None if it is not a call."""
        return self.text if self.kind == "call" else None

    @property
    def has_shared_terms(self) -> bool:
        """Whether this is a formula with a sum of numbers on its left, as in ``1 + 2 ~ x``."""
        if self.function != "~" or len(self.arguments) != 2 or self.arguments[0].function != "+":
            return False
        summands = self.arguments[0].arguments
        return len(summands) > 1 and all(summand.kind == "number" for summand in summands)

    def iter_nodes(self) -> Iterator[Node]:
        """Yield this node and its descendants in preorder."""
        yield self
        for argument in self.arguments:
            yield from argument.iter_nodes()

    def list_names(self) -> list[str]:
        """Return the text of every name node in this tree, in preorder."""
        return [node.text for node in self.iter_nodes() if node.kind == "name"]

    def find_arguments(self, keyword: str) -> list[Node]:
        """Return the arguments of this call that have ``keyword``; "" finds the positional ones."""
        pairs = zip(self.keywords, self.arguments, strict=True)
        return [argument for key, argument in pairs if key == keyword]

    def format_call(self, arguments: Sequence[str], function: str | None = None) -> str:
        """Return this call as R code, with the texts ``arguments`` and optionally ``function``."""
        if self.text == "(" and len(arguments) == 1:
            return f"({arguments[0]})"
        if self.text[0].isalpha():
            pairs = zip(self.keywords, arguments, strict=True)
            joined = ", ".join(f"{key} = {value}" if key else value for key, value in pairs)
            return f"{function or self.text}({joined})"
        return self.text + arguments[0] if len(arguments) == 1 else f" {self.text} ".join(arguments)


def list_formula_texts(formula: str | Sequence[str], example: str) -> Sequence[str]:
    """Return ``formula``, one text or several, as a sequence. An error shows ``example``."""
    texts = [formula] if isinstance(formula, str) else formula
    if not (isinstance(texts, Sequence) and texts and all(isinstance(t, str) for t in texts)):
        raise InputError(
            f"formula must be text such as {example!r}, or a list of such, not {formula!r}."
        )
    return texts


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Node:
    """Parse ``text``, the right-hand side of a formula with or without its tilde."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"A formula may have {MAX_LENGTH:,} characters, not {len(text):,}.")
    if not "".join(text.split()).isprintable():
        raise InputError("The formula contains an unprintable character. Remove it.")
    text = QUOTED_OR_UNICODE_SPACE.sub(lambda match: match[1] or " ", text)
    reply = call("parse_formula", text=text, max_depth=MAX_DEPTH)
    if "error" in reply:
        raise InputError(
            f"The formula cannot be read: {reply['error'][0]}. Write it as in "
            f"'s(age) + s(`body mass`) + sex', with at most {MAX_DEPTH} levels of nesting."
        )
    node = Node.from_r(reply["tree"])
    node = node.arguments[0] if node.function == "(" else node
    if any(part.function in SURVIVAL_FUNCTIONS for part in node.iter_nodes()):
        raise InputError(
            "gamr has no Surv(). Write gamr.gam('time ~ s(x)', data, 'cox.ph', weights='event'), "
            "or GAMSurvival('s(x)').fit(data, data[['event', 'time']]). On the command line, give "
            "--target time --event event."
        )
    if node.has_shared_terms:
        return node
    if node.function == "~" and len(node.arguments) == 2:
        raise InputError("Give only the formula's right-hand side: the target is the y of fit.")
    return node.arguments[0] if node.function == "~" and node.arguments else node
