"""`itemstream generate`: synthetic transactions on standard output."""

import sys
from typing import Literal

from pydantic import Field

from itemstream.settings.base import SettingsGroup
from itemstream.settings.quest import QuestSettings

# What starts a line, parts its items and ends it.
_PUNCTUATION = {"jsonl": ("[", ",", "]\n"), "fimi": ("", " ", "\n")}


class Options(SettingsGroup):
    """Generating."""

    output_format: Literal["jsonl", "fimi"] = Field(
        "jsonl",
        description="A JSON list a line, as the input topic takes, or numbers parted by spaces, "
        "for a .dat file.",
    )
    quest: QuestSettings


def run(options: Options) -> int:
    from itemstream.demo.quest import generate

    opening, separator, closing = _PUNCTUATION[options.output_format]
    names = list(map(str, range(options.quest.items)))
    for rows in generate(options.quest):
        lines = map(separator.join, rows.named(names))
        sys.stdout.write(opening + (closing + opening).join(lines) + closing)
    return 0
