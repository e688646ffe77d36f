"""Where a log partition begins, once the service has deleted what no view needed."""

from pydantic import BaseModel, ConfigDict

from itemstream.log.entry import NO_TIME


class LogStart(BaseModel):
    """It is recorded before the deletion, so a log that starts later has lost history."""

    model_config = ConfigDict(frozen=True)

    offset: int = 0
    newest_deleted: int = NO_TIME  # No deleted transaction had a later time.
    last_batch: int = -1  # No later batch has lost a part.
