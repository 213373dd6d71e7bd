"""A reader of the native binary output of R's ``serialize()``, which evaluates nothing.

R's own ``unserialize()`` loads the packages that the bytes name, and returns promises that run when
they are read. The rdata package cannot read a reference to an attached package, which fits contain.
The layout is that of ``ReadItem`` in R's serialize.c.
"""

import struct
from dataclasses import dataclass, field
from typing import Any

import numpy as np

HEADER, VERSION = b"B\n", 3
HAS_ATTRIBUTES, HAS_TAG, IS_LATIN1 = 1 << 9, 1 << 10, 1 << 14
SYMBOL, PAIRLIST, CLOSURE, ENVIRONMENT, PROMISE, CALL = 1, 2, 3, 4, 5, 6
SPECIAL, BUILTIN, STRING, CHARACTER, DOTS, LIST, EXPRESSION = 7, 8, 9, 16, 17, 19, 20
BYTECODE, POINTER, WEAK_REFERENCE, S4, ALTREP, NULL, REFERENCE = 21, 22, 23, 25, 238, 254, 255
ATTRIBUTED_CELLS, REPEAT_REFERENCE, REPEAT_DEFINITION = (239, 240), 243, 244
# Packages and namespaces, which are stored by name.
NAMED_ENVIRONMENTS = (248, 249)
# The empty, base and global environments, a missing argument and an unbound value.
SINGLETONS = (241, 242, 250, 251, 252, 253)
CELL_TYPES = {
    PAIRLIST: "pairlist", CLOSURE: "closure", PROMISE: "promise", CALL: "call", DOTS: "dots"
}  # fmt: skip
ARRAY_TYPES = {
    10: ("logical", "i4"), 13: ("integer", "i4"), 14: ("double", "f8"), 15: ("complex", "c16"),
    24: ("raw", "u1"),
}  # fmt: skip
# A sequence such as 1:n is stored in a few bytes. A fit has far fewer such elements than this many,
# plus one for each of its bytes.
MAX_SEQUENCE_LENGTH = 10**7


@dataclass(slots=True, eq=False)
class RValue:
    """An R value other than NULL, which is None.

    Attributes
    ----------
    type : str
        R's type. "numerals" is a character vector that is stored as the numbers that it formats.
    values : object
        An array, a list of strings or of values, a symbol's name, or an environment's dict.
    tags : list
        For each of the ``values`` of a pairlist or call, its symbol. A closure's first is its
        environment.
    """

    type: str
    values: Any = None
    attributes: dict[str, RValue | None] = field(default_factory=dict)
    tags: list[Any] = field(default_factory=list)

    def get_item(self, name: str) -> RValue | None:
        """Return the element ``name`` of this list, or None."""
        names = self.attributes.get("names")
        items: list[RValue | None] = self.values
        return items[names.values.index(name)] if names and name in names.values else None


def parse_serialized(content: bytes) -> RValue | None:
    """Return the value that ``content`` serializes, or raise ValueError if it is malformed."""
    try:
        value: RValue | None = _Reader(content).read_item()
    except struct.error as error:
        raise ValueError("The serialized R value is truncated.") from error
    return value


class _Reader:
    def __init__(self, content: bytes) -> None:
        if not content.startswith(HEADER):
            raise ValueError("The bytes are not in R's native binary format.")
        self._content, self._offset = content, len(HEADER)
        self._byte_order = "<" if content[len(HEADER)] else ">"
        self._unpack_integer = struct.Struct(f"{self._byte_order}i").unpack_from
        self._references: list[RValue] = []
        self._remaining_sequence_length = MAX_SEQUENCE_LENGTH + len(content)
        version, _, _ = (self._read_integer() for _ in range(3))
        if version != VERSION:
            raise ValueError(f"The serialization version is {version}, not {VERSION}.")
        self._read_bytes(self._read_integer())  # The name of the native encoding.

    def read_item(self, flags: int | None = None) -> Any:
        """Read one value, whose ``flags`` may already have been read."""
        flags = self._read_integer() if flags is None else flags
        code = flags & 0xFF
        if code == NULL:
            return None
        if code == REFERENCE:
            return self._references[(flags >> 8 or self._read_integer()) - 1]
        if code == STRING:
            return self._read_string(flags)
        if code in CELL_TYPES:
            return self._read_cells(flags)
        if code in SINGLETONS:
            return RValue("environment", {})
        if code == SYMBOL:
            return self._add_reference(RValue("symbol", self._read_string(self._read_integer())))
        if code in NAMED_ENVIRONMENTS:
            self._read_integer()
            self._read_strings()
            return self._add_reference(RValue("environment", {}))
        if code == ENVIRONMENT:
            return self._read_environment()
        if code == ALTREP:
            return self._read_alternative_representation()
        value = self._read_content(code)
        if flags & HAS_ATTRIBUTES:
            value.attributes = _convert_pairlist(self.read_item())
        return value

    def _read_content(self, code: int) -> RValue:
        if code in ARRAY_TYPES:
            type_name, type_code = ARRAY_TYPES[code]
            dtype = np.dtype(self._byte_order + type_code)
            content = self._read_bytes(self._read_integer() * dtype.itemsize)
            return RValue(type_name, np.frombuffer(content, dtype).astype(type_code, copy=False))
        if code == CHARACTER:
            return RValue("character", self._read_strings())
        if code in (LIST, EXPRESSION):
            items = [self.read_item() for _ in range(self._read_integer())]
            return RValue("list" if code == LIST else "expression", items)
        if code in (SPECIAL, BUILTIN):
            return RValue("builtin", self._read_bytes(self._read_integer()))
        if code == BYTECODE:
            self._read_integer()
            self._skip_bytecode()
            return RValue("bytecode")
        if code in (POINTER, WEAK_REFERENCE):
            pointer = self._add_reference(RValue("pointer"))
            pointer.values = [self.read_item(), self.read_item()] if code == POINTER else []
            return pointer
        if code == S4:
            return RValue("S4")
        raise ValueError(f"There is no R type {code}.")

    def _read_cells(self, flags: int) -> RValue:
        """Read a linked list. R nests a sum once for each term, so this must not recurse."""
        parents: list[RValue] = []
        current = RValue(CELL_TYPES[flags & 0xFF], [])
        while True:
            if flags & HAS_ATTRIBUTES:
                attributes = _convert_pairlist(self.read_item())
                current.attributes = current.attributes if current.values else attributes
            current.tags.append(self.read_item() if flags & HAS_TAG else None)
            if (flags := self._read_integer()) & 0xFF in CELL_TYPES:
                parents.append(current)
                current = RValue(CELL_TYPES[flags & 0xFF], [])
                parents[-1].values.append(current)
                continue
            current.values.append(self.read_item(flags))
            while (flags := self._read_integer()) & 0xFF not in CELL_TYPES:
                self.read_item(flags)  # NULL, or the body of a closure.
                if not parents:
                    return current
                current = parents.pop()

    def _read_environment(self) -> RValue:
        self._read_integer()
        environment = self._add_reference(RValue("environment", {}))
        _, frame, hash_table, _ = (self.read_item() for _ in range(4))
        for bindings in [frame, *(hash_table.values if hash_table else ())]:
            environment.values |= _convert_pairlist(bindings)
        return environment

    def _read_alternative_representation(self) -> RValue:
        description, state, attributes = (self.read_item() for _ in range(3))
        name = description.values[0].values
        if name in ("compact_intseq", "compact_realseq"):
            length, start, step = map(int, state.values)
            self._remaining_sequence_length -= abs(length)
            if self._remaining_sequence_length < 0:
                raise ValueError(f"A sequence of length {length} exceeds the limit.")
            values = np.arange(start, start + length * step, step)
            is_integer = name == "compact_intseq"
            value = RValue(
                "integer" if is_integer else "double", values.astype("i4" if is_integer else "f8")
            )
        elif name == "deferred_string":
            value = RValue("numerals", state.values[0].values)
        elif name.startswith("wrap_"):
            value = RValue(state.values[0].type, state.values[0].values)
        else:
            raise ValueError(f"There is no ALTREP class {name!r}.")
        value.attributes = _convert_pairlist(attributes)
        return value

    def _skip_bytecode(self) -> None:
        self.read_item()
        for _ in range(self._read_integer()):
            if (code := self._read_integer()) == BYTECODE:
                self._skip_bytecode()
            else:
                self._skip_bytecode_constant(code)

    def _skip_bytecode_constant(self, code: int) -> None:
        while code in (CALL, PAIRLIST, REPEAT_DEFINITION, *ATTRIBUTED_CELLS):
            if code == REPEAT_DEFINITION:
                _, code = self._read_integer(), self._read_integer()
            if code in ATTRIBUTED_CELLS:
                self.read_item()
            self.read_item()
            self._skip_bytecode_constant(self._read_integer())
            code = self._read_integer()
        if code == REPEAT_REFERENCE:
            self._read_integer()
        else:
            self.read_item()

    def _add_reference(self, value: RValue) -> RValue:
        self._references.append(value)
        return value

    def _read_strings(self) -> list[str | None]:
        return [self._read_string(self._read_integer()) for _ in range(self._read_integer())]

    def _read_string(self, flags: int) -> str | None:
        if (length := self._read_integer()) == -1:
            return None
        return self._read_bytes(length).decode("latin1" if flags & IS_LATIN1 else "utf8", "replace")

    def _read_integer(self) -> int:
        self._offset += 4
        value: int = self._unpack_integer(self._content, self._offset - 4)[0]
        return value

    def _read_bytes(self, count: int) -> bytes:
        if not 0 <= count <= len(self._content) - self._offset:
            raise ValueError(f"The serialized R value lacks {count} bytes at {self._offset}.")
        self._offset += count
        return self._content[self._offset - count : self._offset]


def _convert_pairlist(pairlist: RValue | None) -> dict[str, RValue | None]:
    if pairlist is None:
        return {}
    return {tag.values: value for tag, value in zip(pairlist.tags, pairlist.values, strict=True)}
