"""The time zone, which both windows and the reading of times depend on."""

from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from itemstream.settings.base import Placeholder


def _zone_name(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f"{name!r} is not a time zone. Use an IANA name, such as Europe/London or UTC."
        ) from None
    return name


Timezone = Annotated[
    str,
    AfterValidator(_zone_name),
    Placeholder("ZONE"),
    Field(
        description="Where windows begin, and the zone of times that name none, such as "
        "Europe/London."
    ),
]
