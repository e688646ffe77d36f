"""Puts the page, the API, the metrics and the probes together, behind one guard."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client.exposition import choose_encoder
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from itemstream.monitoring.health import Health, Verdict
from itemstream.monitoring.metrics import REGISTRY
from itemstream.output.latest import LatestReports
from itemstream.web.access import Access
from itemstream.web.api import new_api
from itemstream.web.pace import Pace
from itemstream.web.peers import FORWARDED, Elsewhere, forward
from itemstream.web.replies import Refusal

MAX_REQUESTS_AT_ONCE = 32
_OPEN_PATHS = frozenset({"/metrics", "/healthz", "/readyz"})
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def new_app(latest: LatestReports, health: Health, access: Access) -> ASGIApp:
    pace = Pace()
    app = FastAPI(
        title="itemstream",
        version=version("itemstream"),
        summary="Read-only answers from each scope's newest committed snapshot.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # Both viewers load their scripts from other sites.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.include_router(new_api(latest, health, pace))

    @app.api_route("/metrics", methods=["GET", "HEAD"], include_in_schema=False)
    async def metrics(request: Request) -> Response:
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(REGISTRY), media_type=content_type)

    @app.api_route("/healthz", methods=["GET", "HEAD"], include_in_schema=False)
    async def alive() -> Response:
        return _probe(health.alive())

    @app.api_route("/readyz", methods=["GET", "HEAD"], include_in_schema=False)
    async def ready() -> Response:
        return _probe(health.ready())

    @app.exception_handler(Refusal)
    async def refuse(_: Request, refusal: Refusal) -> Response:
        return refusal.response()

    @app.exception_handler(404)
    async def point_the_way(*_: object) -> Response:
        return Refusal(404, "There is no such path. /api/openapi.json lists them.").response()

    @app.exception_handler(RequestValidationError)
    async def explain(_: Request, error: RequestValidationError) -> Response:
        return Refusal.of_parameters(error.errors()).response()

    @app.exception_handler(Elsewhere)
    async def pass_on(request: Request, elsewhere: Elsewhere) -> Response:
        try:
            return await forward(request, elsewhere.served_by, access)
        except Refusal as refusal:
            return refusal.response()

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return _Guard(app, access, pace)


def _probe(verdict: Verdict) -> Response:
    return PlainTextResponse(f"{verdict.reason}\n", 200 if verdict else 503)


class _Guard:
    """Stands before every route, so that a path is closed unless it is listed as open."""

    def __init__(self, app: ASGIApp, access: Access, pace: Pace) -> None:
        self._app = app
        self._access = access
        self._pace = pace
        self._at_work = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        added = _HEADERS | {FORWARDED: "1"} if FORWARDED in headers else _HEADERS

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(added)
            await send(message)

        self._pace.brake()
        try:
            if scope["path"] not in _OPEN_PATHS:
                self._admit(headers)
        except Refusal as refusal:
            await refusal.response()(scope, receive, send_with_headers)
            return
        self._at_work += 1
        try:
            await self._app(scope, receive, send_with_headers)
        finally:
            self._at_work -= 1

    def _admit(self, headers: Headers) -> None:
        self._access.check(headers)
        if self._at_work >= MAX_REQUESTS_AT_ONCE:
            raise Refusal(
                429,
                f"{MAX_REQUESTS_AT_ONCE} requests are waiting already, and mining comes first. "
                "Ask less often, or read the output topics.",
                headers={"Retry-After": "1"},
            )
