"""`itemstream erase`: deletes some customers' baskets, or says whether that is done."""

import logging
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import Field, FilePath, model_validator

from itemstream.cli.reset import ask_first
from itemstream.errors import UsageError
from itemstream.settings.base import Placeholder, SettingsGroup
from itemstream.settings.kafka import KafkaSettings

if TYPE_CHECKING:
    from itemstream.tools.erase import Eraser

logger = logging.getLogger(__name__)

NOT_DONE = 3
_LONGEST_PAUSE_SECONDS = 60
File = Annotated[FilePath | None, Placeholder("FILE")]


class Options(SettingsGroup):
    """Erasing"""

    customer: Annotated[tuple[str, ...], Placeholder("CUSTOMER")] = Field(
        (), description="Erase this customer's baskets, as --customer-path names them."
    )
    id: Annotated[tuple[str, ...], Placeholder("ID")] = Field(
        (),
        description="Erase the basket with this id, in every scope. Write an id of several paths "
        'as a JSON list: ["pier", 81].',
    )
    customer_file: File = Field(None, description="A UTF-8 file with a customer in each line.")
    id_file: File = Field(None, description="A UTF-8 file with an id in each line.")
    yes: bool = Field(False, description="Do not ask first. Without a terminal, this is required.")
    status: bool = Field(
        False, description=f"Say whether every erasure is done, and exit with {NOT_DONE} if not."
    )
    wait: bool = Field(False, description="Wait until every erasure is done.")
    kafka: KafkaSettings

    @model_validator(mode="after")
    def _check_task(self) -> Self:
        named = self.customer or self.id or self.customer_file or self.id_file
        if not (named or self.status or self.wait):
            raise ValueError("Say what to erase with --customer or --id, or ask with --status.")
        return self


def run(options: Options) -> int:
    from itemstream.client.connection import new_admin, plain_errors
    from itemstream.output.notices import counted
    from itemstream.tools.erase import Eraser

    customers = [*options.customer, *_lines(options.customer_file)]
    ids = [*options.id, *_lines(options.id_file)]
    with plain_errors(options.kafka), new_admin(options.kafka) as admin:
        eraser = Eraser(options.kafka, admin)
        customers, ids = eraser.spelled_customers(customers), eraser.spelled_ids(ids)
        if customers or ids:
            named = {"customer": len(set(customers)), "id": len(set(ids))}
            whose = " and ".join(counted(count, what) for what, count in named.items() if count)
            action = f"erases for good the baskets of {whose} from {options.kafka.output_topic}"
            ask_first(action, "erased", yes=options.yes)
            is_caught_up = eraser.erase(customers, ids)
            logger.info(
                "The erasure of %s is on record.%s The service's log tells how many records it "
                "takes, and `itemstream erase --status` when Kafka holds no trace of them.",
                whose,
                " The service has yet to read some of its input, and erases from that too."
                * (not is_caught_up),
            )
        return _report(eraser, wait=options.wait) if options.status or options.wait else 0


def _report(eraser: "Eraser", *, wait: bool) -> int:
    from kafka import errors

    began = time.monotonic()
    while True:
        with suppress(errors.OffsetOutOfRangeError):  # The log was trimmed meanwhile.
            if (since := eraser.unfinished_since()) is None:
                print("Every erasure is done.")
                return 0
            if not wait:
                when = datetime.fromtimestamp(since // 1000, UTC).isoformat()
                print(f"A deletion of {when} is not done yet. It needs the service to run.")
                return NOT_DONE
        time.sleep(min(1 + (time.monotonic() - began) / 20, _LONGEST_PAUSE_SECONDS))


def _lines(path: Path | None) -> list[str]:
    if path is None:
        return []
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} cannot be read ({error}). Save it as UTF-8 text.") from None
    lines = [line.strip() for line in text.split("\n") if line.strip()]
    if not lines or "\0" in text:
        raise UsageError(f"{path} lists nothing. Save it as UTF-8 text, with one in each line.")
    return [_value(line, f"Line {line[:60]!r} of {path}") for line in lines]


def _value(line: str, where: str) -> str:
    """A row of several columns would match nothing, and nobody would notice."""
    if re.fullmatch(r'"([^"]|"")*"', line):
        return line[1:-1].replace('""', '"')
    if re.search(r'[,;\t|]|^="', line) and not re.fullmatch(r"\[.*\]", line):
        raise UsageError(
            f"{where} seems to have several columns, or a formula. Keep one value in each line, "
            "and put it in double quotes if it holds such signs. Nothing was erased."
        )
    return line
