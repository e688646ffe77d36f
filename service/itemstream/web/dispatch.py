"""Calls the API's routes directly. FastAPI describes them, but its own way in costs more than a
whole answer about a basket."""

from collections.abc import Awaitable, Callable
from typing import Any, get_origin, get_type_hints
from urllib.parse import parse_qsl

from fastapi import APIRouter, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from itemstream.web.replies import Refusal


class Endpoint:
    """A function of one argument, `query`, whose model says what the query string may hold."""

    def __init__(self, function: Callable[[Any], Awaitable[BaseModel | Response]]) -> None:
        self._function = function
        self._model: type[BaseModel] = get_type_hints(function)["query"]
        fields = self._model.model_fields
        self._lists = {name for name in fields if get_origin(fields[name].annotation) is list}

    async def __call__(self, query_string: bytes) -> Response:
        values: dict[str, Any] = {}
        for name, value in parse_qsl(query_string.decode(errors="replace"), True):
            if name in self._lists:
                values.setdefault(name, []).append(value)
            elif name in values and name in self._model.model_fields:
                raise Refusal(
                    400,
                    f"{name}: It is given more than once, but takes one value. "
                    "Give it once, and send a query for each value.",
                )
            else:
                values[name] = value
        try:
            query = self._model.model_validate(values)
        except ValidationError as error:
            raise Refusal.of_parameters(error.errors()) from None
        reply = await self._function(query)
        if isinstance(reply, Response):
            return reply
        return Response(reply.model_dump_json(), media_type="application/json")


def endpoints_of(api: APIRouter) -> dict[str, Endpoint]:
    return {one.path: Endpoint(one.endpoint) for one in api.routes if isinstance(one, APIRoute)}
