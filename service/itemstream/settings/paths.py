"""The syntax of paths into a record, and of conditions on them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from types import EllipsisType
from typing import Self

from itemstream.errors import UsageError

KEY = "@key"
# A step is an object's key, a place in an array, or ... for every place.
Step = str | int | EllipsisType

# A dot before a space or at the end belongs to a name, as in the column "Invoice No.".
_DOT = re.compile(r"(?<!\\)\.(?=\S)")
_SEGMENT = re.compile(r"(?P<key>(?:[^\[\]]|\[[^\[\]]*\])*?)(?P<places>(?:\[(?:\*|\d{0,6})\])*)")
_CONDITION = re.compile(r"(?P<path>.+?)(?P<operator>!=|==?)(?P<value>.*)", re.DOTALL)
_COMPARISON = re.compile(
    r"(?P<path>[^=]*[^=<>!])(?P<operator>[<>]=?)(?P<value>\s*[-+]?(?:\d+\.?\d*|\.\d+)\s*)"
)
_KIND_OF_EVENT = re.compile(
    r"(?:^|[\W_]|(?<=[a-z])(?=[A-Z]))(?i:event(?:_?name|type)?|type|kind|action|topic)$"
)


@dataclass(frozen=True)
class FieldPath:
    text: str = field(compare=False)
    steps: tuple[Step, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        text = text.strip()
        steps: list[Step] = []
        for segment in _DOT.split(text.removeprefix("$.").removeprefix(".")):
            match = _SEGMENT.fullmatch(segment)
            if not segment or not match:
                raise UsageError(
                    f"{text!r} is not a path. Join keys with dots and put [] after an array, as "
                    r"in order.line_items[].sku. Write a dot inside a key as \."
                )
            if match["key"]:
                steps.append(match["key"].replace("\\.", "."))
            places = re.findall(r"\[(.*?)\]", match["places"])
            steps += [int(place) if place.isdigit() else ... for place in places]
        return cls(text, tuple(steps))

    @property
    def is_key(self) -> bool:
        return self.text == KEY

    @cached_property
    def in_key(self) -> bool:
        """Whether it leads to the key, or to a field of the key."""
        return self.steps[:1] == (KEY,)

    @property
    def is_operation(self) -> bool:
        """Whether it leads to Debezium's letter for the kind of change."""
        return self.steps[-1:] in (("op",), ("__op",))

    @property
    def is_kind_of_event(self) -> bool:
        """Whether its name says what happened, as `event_type` does, and not how an order is."""
        return bool(_KIND_OF_EVENT.search(self.text))

    @property
    def column(self) -> str:
        """The column that the path names in a table."""
        return self.text.replace("\\.", ".")

    @cached_property
    def spreads(self) -> bool:
        return ... in self.steps

    @cached_property
    def in_member(self) -> tuple[Step, ...]:
        """The steps after the last [], or all of them if there is none."""
        return tuple(takewhile(lambda step: step is not ..., reversed(self.steps)))[::-1]

    @cached_property
    def to_members(self) -> tuple[Step, ...]:
        return self.steps[: len(self.steps) - len(self.in_member)]


@dataclass(frozen=True, slots=True)
class Condition:
    path: FieldPath
    operator: str  # One of =, !=, <, <=, > and >=.
    pattern: str
    ignores: bool = False  # It is an --ignore-where, which a record fails by matching.

    @classmethod
    def parse(cls, text: str, *, ignores: bool = False) -> Self:
        match = _COMPARISON.fullmatch(text) or _CONDITION.fullmatch(text)
        if not match or match["path"].endswith(("<", ">", "!")):
            raise UsageError(
                f"{text!r} is not a condition. Write PATH=VALUE or PATH!=VALUE, where * in the "
                "value stands for any text, or compare with a number, as in 'quantity>0'. Put "
                "quotes around it, or the shell takes > and < for itself."
            )
        operator = match["operator"].replace("==", "=")
        return cls(FieldPath.parse(match["path"]), operator, match["value"].strip(), ignores)

    @property
    def as_flag(self) -> str:
        return f"--{'ignore-' * self.ignores}where {self}"

    @property
    def compares(self) -> bool:
        return self.operator not in ("=", "!=")

    def __str__(self) -> str:
        return f"{self.path.text}{self.operator}{self.pattern}"
