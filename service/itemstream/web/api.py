"""The routes under /api. Names travel as query parameters, since they may hold any character."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Response, Security
from fastapi.security import HTTPBearer

from itemstream.monitoring.health import Health
from itemstream.output.latest import LatestReports
from itemstream.output.notices import hint, warnings
from itemstream.output.records import RuleRow
from itemstream.web import history as counting
from itemstream.web import parameters as asks
from itemstream.web import queries, replies
from itemstream.web.lists import as_csv, respond
from itemstream.web.pace import Pace
from itemstream.web.replies import ItemsPage, Page, Paged, Problem
from itemstream.web.served import Served, list_views
from itemstream.web.sources import Sources
from itemstream.web.status import status_of
from itemstream.web.suggestions import Suggester
from itemstream.web.windows import list_windows

_CHEAP_SECONDS = 0.003
_CHEAP_ITEMSETS = 20_000


def new_api(latest: LatestReports, health: Health, served: Served, pace: Pace) -> APIRouter:
    # This only describes the token. The guard in front of every route checks it.
    token = HTTPBearer(description="Needed if the service has a token.", auto_error=False)
    api = APIRouter(
        prefix="/api",
        dependencies=[Security(token)],
        responses={"default": {"model": Problem, "description": "No answer, and why."}},
    )
    sources = Sources(latest, health, served, pace)

    @api.get("/status")
    async def status(query: Annotated[asks.Scoped, Query()]) -> replies.Status:
        """Throughput, lag and staleness of this instance or, given a scope, of its owner."""
        await pace.turn()
        if query.scope is not None:
            sources.current(query.view, query.scope)
        return status_of(latest, health, sources.known(query.view))

    @api.get("/views", response_model=Paged[replies.ViewRow])
    async def views(query: Annotated[asks.Paging, Query()]) -> Response:
        """The views, the main one first."""
        await pace.turn()
        return await respond(list_views(served, latest), query, "views", pace)

    @api.get("/scopes", response_model=Paged[replies.ScopeRow])
    async def scopes(query: Annotated[asks.Search, Query()]) -> Response:
        """The scopes of all instances, by name."""
        await pace.turn()
        sources.known(query.view)
        return await respond(queries.scopes(latest, query), query, "scopes", pace)

    @api.get("/windows", response_model=Page[replies.Window])
    async def windows(query: Annotated[asks.WindowsQuery, Query()]) -> Response:
        """The calendar windows that `during` can choose, the newest first."""
        listed = list_windows((await sources.in_turn(query)).published)
        return await respond(listed, query, "windows", pace)

    @api.get("/snapshot")
    async def snapshot(query: Annotated[asks.InWindow, Query()]) -> replies.Snapshot:
        """The manifest of the snapshot that answers come from."""
        manifest = (await sources.in_turn(query)).report.manifest
        return replies.Snapshot(**dict(manifest), limits=warnings(manifest), hint=hint(manifest))

    @api.get("/itemsets", response_model=ItemsPage[replies.Itemset])
    async def itemsets(query: Annotated[asks.ItemsetQuery, Query()]) -> Response:
        """Frequent, closed or maximal itemsets."""
        listed = queries.itemsets(await sources.in_turn(query), query)
        return await respond(listed, query, "itemsets", pace)

    @api.get("/items", response_model=Page[replies.FoundItem])
    async def items(query: Annotated[asks.ItemSearch, Query()]) -> Response:
        """Items, frequent or not: exact matches, and then the most common."""
        listed = queries.items(await sources.in_turn(query), query)
        return await respond(listed, query, "items", pace)

    @api.get("/rules", response_model=ItemsPage[RuleRow])
    async def rules(query: Annotated[asks.RuleQuery, Query()]) -> Response:
        """The published association rules."""
        listed = queries.rules(await sources.in_turn(query), query)
        return await respond(listed, query, "rules", pace)

    @api.get("/goes-with", response_model=ItemsPage[RuleRow])
    async def goes_with(query: Annotated[asks.BasketQuery, Query()]) -> Response:
        """Items to add to a basket, each with the best rule from part of that basket."""
        lookup = await sources.at_once(query)
        report, manifest, suggesters = lookup.report, lookup.report.manifest, sources.suggesters
        key = manifest.view, manifest.scope, query.during and manifest.window_start, query.sort
        is_cold = suggesters.find(key, report) is None
        if query.format == "csv" or (is_cold and manifest.rows > _CHEAP_ITEMSETS):
            await pace.turn()
        began = time.thread_time()
        suggester = suggesters.get(key, report, lambda: Suggester(report, query.sort))
        response = await respond(suggester.suggest(lookup, query), query, "goes-with", pace)
        # Most of these are too cheap to queue. One that was not waits afterwards.
        if time.thread_time() - began > _CHEAP_SECONDS:
            await pace.turn()
        return response

    @api.get("/graph", response_model=replies.Graph)
    async def graph(query: Annotated[asks.GraphQuery, Query()]) -> replies.Graph | Response:
        """The pairs of the highest score, and their items."""
        listed, nodes = queries.graph(await sources.in_turn(query), query)
        if query.format == "csv":
            return await as_csv(listed, query, "graph", pace)
        links = list(map(replies.Link.model_validate_json, listed.encoded(listed.order)))
        return replies.Graph(**listed.head, items=nodes, links=links)

    @api.get("/changes", response_model=replies.RecentChanges)
    async def changes(query: Annotated[asks.ChangeQuery, Query()]) -> Response:
        """What lately entered and left the frequent and maximal lists, the newest first."""
        listed = queries.changes(await sources.in_turn(query), query)
        return await respond(listed, query, "changes", pace)

    @api.get("/count")
    async def count(query: Annotated[asks.CountQuery, Query()]) -> replies.Count:
        """The exact count of any itemset, frequent or not."""
        return await counting.count(await sources.in_turn(query), query, pace)

    @api.get("/history", response_model=replies.History)
    async def history(query: Annotated[asks.HistoryQuery, Query()]) -> replies.History | Response:
        """The exact count of any itemset, frequent or not, in each period that is kept whole."""
        return await counting.history(await sources.in_turn(query), query, pace)

    return api
