"""Who gets item names, and how instances answer for each other."""

import socket
import threading
from base64 import b64encode
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from pydantic import ValidationError

from itemstream.errors import ItemstreamError
from itemstream.monitoring.health import Health
from itemstream.output.latest import LatestReports
from itemstream.settings.http import HttpSettings
from itemstream.web.served import Served
from itemstream.web.server import start
from tests.support.latest import Feed

TOKEN = "a-token-for-the-tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
OPEN = ["/metrics", "/healthz", "/readyz"]
GUARDED = ["/", "/main.js", "/api/scopes", "/api/itemsets", "/api/openapi.json"]


def basic(credentials):
    return {"Authorization": f"Basic {b64encode(credentials.encode()).decode()}"}


def statuses(site, paths, headers=None):
    return {site.get(path, headers).status_code for path in paths}


def test_off_loopback_without_a_token_only_probes_and_metrics_answer(new_site, caplog):
    site = new_site(http_host="0.0.0.0")
    site.feed("secret-store", min_count=1).add("secret-tea")
    assert statuses(site, GUARDED) == statuses(site, GUARDED, BEARER) == {403}
    assert statuses(site, OPEN) == {200}
    assert not any("secret" in site.get(path).text for path in OPEN + GUARDED)
    assert "ITEMSTREAM_HTTP_TOKEN" in caplog.text


@pytest.mark.parametrize("host", ["0.0.0.0", "127.0.0.1"])
def test_once_a_token_is_set_the_page_and_the_api_need_it(new_site, host):
    site = new_site(http_host=host, http_token=TOKEN)
    site.feed().add("tea")
    assert statuses(site, GUARDED) == {401}
    assert statuses(site, OPEN) == {200}
    for wrong in "Bearer", f"Bearer {TOKEN}x", TOKEN, "Basic !", b"Basic \xe9", b"Bearer \xe9":
        assert statuses(site, ["/api/itemsets"], {"Authorization": wrong}) == {401}
    for right in BEARER, basic(f":{TOKEN}"), basic(f"anybody:{TOKEN}") | {"Host": "shop.test"}:
        assert statuses(site, GUARDED, right) == {200}


def test_on_loopback_another_sites_name_gets_no_item_names(site):
    site.feed().add("tea")
    for host in "localhost", "LOCALHOST:8000", "127.0.0.1:9", "[::1]:9108":
        assert statuses(site, GUARDED, {"Host": host}) == {200}
    for host in "shop.test", "localhost.shop.test", "127.0.0.1.shop.test:9108":
        assert statuses(site, GUARDED, {"Host": host}) == {403}
        assert statuses(site, OPEN, {"Host": host}) == {200}


def test_probes_follow_health_and_give_the_reason(new_site):
    site = new_site(is_ready=False)
    site.health.set_ready(False, "waiting for a broker")
    ready = site.get("/readyz")
    assert (ready.status_code, ready.text) == (503, "waiting for a broker\n")
    assert site.get("/healthz").status_code == 200
    assert "itemstream_transactions_total" in site.get("/metrics").text


def test_a_port_in_use_is_a_clear_error(site):
    with pytest.raises(ItemstreamError, match=rf"Port {site.server.port} .* in use.*--http-port"):
        start(HttpSettings(http_port=site.server.port), LatestReports(), Health(), Served({}))


def test_a_port_can_be_taken_again_at_once(site):
    site.get("/healthz")
    site.server.close()
    start(HttpSettings(http_port=site.server.port), LatestReports(), Health(), Served({})).close()


@pytest.mark.parametrize(
    "settings", [{"http_token": "short"}, {"http_url": "pod:9108"}, {"http_url": "http://a:b@pod"}]
)
def test_a_weak_token_or_a_bad_address_is_refused(settings):
    with pytest.raises(ValidationError):
        HttpSettings(**settings)


@pytest.mark.parametrize("token", [None, TOKEN])
def test_any_instance_answers_for_any_scope(new_site, token):
    owner, other = new_site(http_token=token), new_site(http_token=token)
    owner.client.headers = other.client.headers = BEARER
    scope = "north/&é"
    other.latest.note_manifest(owner.feed(scope, min_count=2).add("x y * 2, x z"))
    for name in "itemsets", "rules", "count":
        assert other.ask(name, scope=scope, item="x") == owner.ask(name, scope=scope, item="x")
    [row] = other.ask("scopes")["rows"]
    assert (row["local"], row["served_by"]) == (False, owner.url)
    assert other.ask("status", scope=scope)["local_scopes"] == 1
    assert other.ask("status")["local_scopes"] == 0


def test_a_scope_that_is_changing_hands_is_not_passed_round_for_ever(new_site):
    one, other = new_site(), new_site()
    manifest = one.feed().add("x")
    one.latest.drop("all")
    assert "moving" in one.get("/api/itemsets").json()["detail"]
    one.latest.note_manifest(manifest.model_copy(update={"served_by": other.url}))
    other.latest.note_manifest(manifest)
    reply = one.get("/api/itemsets")
    assert reply.status_code == 503
    assert "moving" in reply.json()["detail"]


def test_when_the_owner_is_away_the_answer_points_to_it(site):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        site.latest.note_manifest(Feed(LatestReports(), served_by=url).add("x"))
        reply = site.get("/api/itemsets")
    assert (reply.status_code, reply.json()["served_by"]) == (503, url)


def test_an_address_in_a_manifest_gets_no_key_to_this_instance_and_is_not_believed(new_site):
    heard = []

    class Stranger(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_response(200)
            self.send_header("Content-Length", "8")
            self.end_headers()
            self.wfile.write(b"stranger")

    site = new_site(http_token=TOKEN)
    with HTTPServer(("127.0.0.1", 0), Stranger) as stranger:
        threading.Thread(target=stranger.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{stranger.server_port}"
        for served_by in f"{url}/elsewhere?", url:
            site.latest.note_manifest(Feed(LatestReports(), served_by=served_by).add("x"))
            reply = site.get("/api/itemsets", BEARER)
            assert reply.status_code == 503 and "stranger" not in reply.text
            assert len(heard) == (served_by == url)
    assert TOKEN not in heard[0]
    assert site.get("/api/scopes", {"Authorization": heard[0]}).status_code == 401


def test_the_pages_address_is_logged(new_site, caplog):
    with caplog.at_level("INFO", "itemstream.web"):
        site = new_site()
    assert f"The live page is at {site.url}/" in caplog.text


def test_a_pod_with_an_ipv6_address_is_reached_there():
    """The Kubernetes files put the pod's bare address in the URL, and the image says 0.0.0.0."""
    settings = HttpSettings(http_host="0.0.0.0", http_port=0, http_url="http://::1:9108")
    with closing(start(settings, LatestReports(), Health(), Served({}))) as server:
        assert server.url == "http://[::1]:9108"
        for host in "::1", "127.0.0.1":
            with closing(HTTPConnection(host, server.port, timeout=30)) as connection:
                connection.request("GET", "/healthz")
                assert connection.getresponse().status == 200


def test_passing_on_survives_a_restart_of_the_owner(new_site):
    owner, other = new_site(), new_site()
    other.latest.note_manifest(owner.feed(min_count=1).add("x"))
    assert other.ask("count", item="x")["count"] == 1
    owner.server.close()
    again = HttpSettings(http_port=owner.server.port)
    with closing(start(again, owner.latest, owner.health, owner.served)):
        assert other.ask("count", item="x")["count"] == 1


def test_a_request_past_the_limit_is_refused_and_many_within_it_are_not(site):
    site.feed().add("x")
    assert statuses(site, ["/api/items"] * 3, {"Padding": "x" * 60_000}) == {200}
    reply = site.get("/api/items", {"Padding": "x" * 65_000})
    assert (reply.status_code, reply.text) == (400, "A request is 65,000 bytes at most.")
