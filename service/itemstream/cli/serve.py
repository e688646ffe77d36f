"""`itemstream serve`: the service, with its HTTP server and its signals."""

import faulthandler
import gc
import signal
import sys
import threading
from contextlib import closing

from itemstream.settings.base import SettingsGroup
from itemstream.settings.http import HttpSettings
from itemstream.settings.serve import ServeSettings


class Options(SettingsGroup):
    stream: ServeSettings
    http: HttpSettings


def run(options: Options) -> int:
    if sys.__stderr__:
        faulthandler.enable(sys.__stderr__)  # A crash in native code would otherwise leave no word.
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # Setting an event takes a lock that the interrupted code may hold.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())

    from itemstream.monitoring.health import Health
    from itemstream.output.latest import LatestReports
    from itemstream.serve.service import serve
    from itemstream.web import server
    from itemstream.web.served import Served

    _tune_interpreter()
    views = options.stream.counting.all
    latest = LatestReports({name: view.items.fold_case for name, view in views.items()})
    health = Health()
    served = Served(views, options.stream.input.scope_path)
    with closing(server.start(options.http, latest, health, served)) as http:
        serve(options.stream, latest, health, stop, http.url)
    return 0


def _tune_interpreter() -> None:
    # Every record is a few short-lived objects, which would set off collections all the time.
    gc.freeze()
    gc.set_threshold(50_000)
    # The miner gives up the GIL for each kernel, and waits this long for intake to hand it back.
    sys.setswitchinterval(0.001)
