"""Every transaction since the first."""

from itemstream.views.queues import Queue
from itemstream.views.windows.base import Extent, Window


class Landmark(Window):
    releases_history = False

    def new_queue(self) -> Queue:
        return Queue()

    def reaches_before(self, time: int, extent: Extent) -> bool:
        return True
