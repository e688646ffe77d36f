"""The live page when the service or the screen is not at its best."""

import re
import time
from itertools import combinations
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from itemstream.web.served import Served
from tests.support.page import PHONE, Shop, enter
from tests.support.reports import crowded
from tests.views.logs import counting

BREAKFASTS = "Milk Cereal * 6, Milk Bananas * 3, Bananas Honey * 2, Tea * 9"


@pytest.fixture
def shop(new_site):
    return Shop(new_site).sell(north=BREAKFASTS)


def hold_back(page, pattern):
    """Leave these requests unanswered, and give the list in which they gather."""
    held = []
    page.route(re.compile(pattern), lambda route: held.append(route))
    return held


@pytest.mark.parametrize("service", ["stopped", "slow"])
def test_one_items_figures_never_stand_under_anothers_name(page, shop, service):
    page.goto(f"{shop.url}/#item=Milk")
    expect(page.locator("#detail .count")).to_have_text("In 9 of 20 baskets (45%).")
    expect(page.locator("#rules")).to_contain_text("Milk → Cereal")
    expect(page.locator("#detail .bars div")).to_have_count(1)
    if service == "stopped":
        shop.site.server.close()
    else:
        hold_back(page, "item=Bananas")
    page.locator("#graph .nodes g", has_text="Bananas").locator(".dot").click()
    expect(page.locator("#detail h2")).to_have_text("Bananas")
    # Looked at once, since waiting for them to go would let them stand for a while.
    assert not re.search(r"Milk|Cereal|\d", page.locator("main").inner_text())
    expect(page.locator("#detail .count")).to_contain_text(
        "could not be loaded" if service == "stopped" else "Counting"
    )


def test_search_finds_rare_and_misspelt_items_and_never_guesses(page, new_site):
    shop = Shop(new_site).sell(north="Spaghetti canned_fish * 5, Sunscreen, fish_cakes")
    page.goto(shop.url)
    expect(page.locator("#together .set")).to_have_count(1)
    enter(page, "#search", "sunscreen")
    expect(page.locator("#detail .count")).to_have_text(
        "In 1 of 7 baskets (14%). That is too few to be listed."
    )
    enter(page, "#search", "fish")
    expect(page.locator("#item-options bdi")).to_have_text(["canned fish", "fish cakes"])
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    expect(page.locator("#search")).to_have_value("Sunscreen")
    enter(page, "#search", "zebra")
    expect(page.locator("#item-picker .menu")).to_have_text("No item matches.")
    page.keyboard.press("Escape")
    enter(page, "#search", "Spagetti")
    expect(page.locator("#item-picker .menu")).to_contain_text("Did you mean:Spaghetti")
    assert page.url.endswith("item=Sunscreen")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#detail .count")).to_have_text("In 5 of 7 baskets (71%).")

    page.goto(f"{shop.url}/#item=Spagetti")
    expect(page.locator("#detail .count")).to_have_text("No basket here has had “Spagetti”.")
    page.locator("#detail").get_by_role("link", name="Spaghetti").click()
    expect(page.locator("#detail .count")).to_have_text("In 5 of 7 baskets (71%).")


@pytest.mark.parametrize("pairs", [30, 6])  # So few fit at any width, and no link comes or goes.
def test_the_graph_is_laid_out_again_when_the_window_narrows(page, site, pairs):
    site.feed(min_count=2).add([[f"a{n}", f"b{n}"] for n in range(pairs)] * 2)
    is_spread = """() => {
        const frame = document.querySelector("#graph .canvas").getBoundingClientRect();
        const dots = [...document.querySelectorAll(".dot")].map((d) => d.getBoundingClientRect());
        const across = dots.map((dot) => (dot.x - frame.x) / frame.width);
        return dots.every((dot) => dot.top >= frame.top && dot.bottom <= frame.bottom)
            && Math.min(...across) >= 0 && Math.max(...across) < 1
            && Math.max(...across) - Math.min(...across) > 0.5;
    }"""
    page.goto(site.url)
    for width in 1920, 960, 390, 1920:
        page.set_viewport_size({"width": width, "height": 1080})
        page.wait_for_function(is_spread)
        assert "NaN" not in page.locator("#graph").inner_html()


def test_a_reload_stays_with_the_store_that_the_page_chose(page, new_site):
    shop = Shop(new_site).sell(Andorra="tea", Britain="tea jam * 4")
    page.goto(shop.url)
    expect(page.locator("#scope")).to_have_value("Britain")
    assert page.evaluate("history.length") == 2  # The blank tab, and this.
    shop.sell(Andorra="tea rum * 50")
    page.reload()
    expect(page.locator("#together .set")).to_have_text(["jam + tea"])


def test_a_failed_count_is_shown_and_tried_again(page, shop):
    page.route("**/api/count?*", lambda route: route.fulfill(status=503, json={"detail": "-"}))
    page.goto(f"{shop.url}/#item=Milk")
    expect(page.locator("#detail .count")).to_contain_text("could not be loaded. Trying again")
    page.unroute("**/api/count?*")
    expect(page.locator("#detail .count")).to_have_text("In 9 of 20 baskets (45%).")


def test_the_light_leaves_live_within_seconds_of_a_freeze(page, shop):
    page.clock.install(time=time.time())
    page.goto(shop.url)
    expect(page.locator("#pulse b")).to_have_text("Live")
    expect(page.locator("#together .set")).to_have_count(3)
    held = hold_back(page, "/api/")
    page.wait_for_event("request", lambda request: "/api/status" in request.url)
    # The page's own clock stands still from here, so that a busy machine cannot decide this.
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 2)
    for _ in range(3):
        page.clock.run_for(1_000)
    assert page.locator("#pulse b").inner_text() == "Stale"
    expect(page.locator("#trouble")).to_contain_text("out of date. The service is not answering.")
    page.clock.resume()
    while held:
        held.pop().continue_()
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#pulse b")).to_have_text("Live")


def test_a_phone_starts_with_the_lists_and_keeps_the_stale_notice_in_sight(page, new_site):
    shop = Shop(new_site, {"window": "daily"}, chain={"by_scope": False}).sell(north=BREAKFASTS)
    page.set_viewport_size(PHONE)
    page.goto(shop.url)
    expect(page.locator("#during")).to_be_visible()
    assert page.locator("#together .set").first.bounding_box()["y"] < PHONE["height"] / 2
    shop.site.health.set_ready(False, "waiting for a broker")
    page.locator("#graph .canvas").scroll_into_view_if_needed()
    expect(page.locator("h1")).not_to_be_in_viewport()
    expect(page.locator("#trouble .notice")).to_be_in_viewport(ratio=1)
    page.locator("#rules .set").first.click()
    expect(page.locator("#detail .bars")).to_be_in_viewport(ratio=1)


def test_the_keyboard_keeps_its_store_and_soon_reaches_the_rules(page, new_site):
    pairs = ",".join(f"a{n} b{n} * 2" for n in range(40))
    shop = Shop(new_site).sell(north="tea jam * 2", south=pairs)
    page.goto(f"{shop.url}/#scope=south")
    expect(page.locator("#together .set")).to_have_count(30)
    expect(page.locator("#rules .set").first).to_be_visible()
    page.keyboard.press("Tab")
    expect(page.get_by_role("combobox", name="Store")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("option", selected=True)).to_contain_text("south")
    page.keyboard.press("Enter")
    expect(page.get_by_role("listbox")).to_have_count(0)
    assert page.url.endswith("scope=south")

    for _ in range(15):
        page.keyboard.press("Tab")
        if page.locator("#rules .set:focus").count():
            break
    page.keyboard.press("ArrowDown")
    second = page.locator("#rules .set").nth(1)
    expect(second).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#detail")).to_be_focused()
    page.keyboard.press("Escape")
    expect(second).to_be_focused()
    enter(page, "#scope", "nor")
    expect(page.locator("#together .set")).to_have_text(["jam + tea"])


def test_a_sign_never_ends_a_line_where_it_would_seem_to_be_the_figures(page, site):
    site.feed(min_count=2).add([[f"{'a' * n} tin", f"{'b' * n} jar"] for n in range(3, 33)] * 2)
    page.set_viewport_size(PHONE)
    page.goto(f"{site.url}/#list=together")
    expect(page.locator("#together .set")).to_have_count(30)
    bottoms = page.locator("#together .set").evaluate_all(
        """(sets) => sets.map((set) => {
            const [one, sign, other] = set.querySelectorAll("bdi, .joint");
            const signBox = [...sign.getClientRects()].at(-1);
            return [one.getClientRects()[0], signBox, other.getClientRects()[0]]
                .map((box) => Math.round(box.bottom));
        })"""
    )
    assert all(sign == second for _, sign, second in bottoms)
    assert any(first < sign for first, sign, _ in bottoms)


def test_a_phone_breaks_no_name_that_fits_a_line_and_cuts_no_choice(page, new_site):
    shop = Shop(new_site, {"window": "weekly", "by_scope": False}).sell(north="tea * 9")
    shop.sell(north="HOT_DOG_BUNS_11_OZ PICKLED_RED_ONIONS * 3")
    page.set_viewport_size(PHONE)
    page.goto(shop.url)
    for panel in "#together", "#changes":
        expect(names := page.locator(f"{panel} bdi")).to_have_count(2)
        assert names.evaluate_all("(all) => all.map((n) => n.getClientRects().length)") == [1, 1]
    mark, name = (page.locator(f"#changes {one}").first for one in (".mark", "bdi"))
    assert name.bounding_box()["x"] - sum(map(mark.bounding_box().get, ["x", "width"])) > 4
    expect(page.locator("#during")).to_contain_text("Week of 7 Mar 2011")
    spare = page.locator("#during").evaluate(
        """(box) => {
            const width = box.offsetWidth;
            box.style.flex = "none";
            return width - box.offsetWidth;
        }"""
    )
    assert spare >= 0


@pytest.mark.parametrize("size", [PHONE, {"width": 1440, "height": 850}], ids=["phone", "desktop"])
def test_a_stores_name_is_not_cut(page, new_site, size):
    shop = Shop(new_site, {"window": "daily"}, now={"window": "last:2000"})
    page.set_viewport_size(size)
    page.goto(shop.sell(**{"Harbour Street": "tea"}).url)
    expect(page.locator("#during")).to_be_visible()
    assert page.locator("#scope").evaluate("(box) => box.scrollWidth <= box.clientWidth")


def test_a_crowd_is_named_as_text_and_an_abridged_list_is_no_warning(page, new_site):
    shop = Shop(new_site, {"top_k": 50, "max_itemsets": 1000})
    north = ", ".join(map(" ".join, crowded([f"<b>{n}" for n in range(12)])))
    shop.sell(north=north, south=" ".join(map(str, range(60))) + " * 2")
    page.goto(f"{shop.url}/#scope=north")
    expect(page.locator("#notices")).to_contain_text(re.compile("60 near-identical.*such as <b>"))
    page.goto(f"{shop.url}/#scope=south")
    expect(page.locator("footer")).to_contain_text("A set of more than 1 item is not listed")
    expect(page.locator("#notices")).to_be_empty()
    expect(page.locator("#pulse b")).to_have_text("Live")


def test_it_says_plainly_when_results_are_missing_partial_or_stale(page, new_site):
    shop = Shop(new_site, {"max_itemsets": 1000, "window": "daily"})
    page.goto(shop.url)
    notices, trouble = page.locator("#notices"), page.locator("#trouble")
    expect(notices).to_have_text("Waiting for the first baskets.")
    shop.sell(north=" ".join(map(str, range(40))) + " * 2")
    expect(notices).to_contain_text("too many sets to list them all")
    expect(page.locator("#pulse b")).to_have_text("Partial")
    shop.site.health.set_ready(False, "waiting for a broker")
    expect(trouble).to_contain_text("These figures may be out of date")
    assert not re.search(r"--|/api|scope|itemset|snapshot", page.inner_text("body"), re.I)
    shop.site.health.set_ready(True)
    expect(trouble).to_be_empty()
    for address, notice in {
        "scope=gone": "There is no store “gone”. Choose another.",
        "scope=north&during=2001-01-01": "That period is not kept. Choose another.",
        "view=gone": "There is no view “gone”. Choose another.",
    }.items():
        page.goto(f"{shop.url}/#{address}")
        expect(notices).to_have_text(notice)
        expect(page.locator("tbody tr")).to_have_count(0)
    page.locator("#view").select_option("main")
    page.goto(f"{shop.url}/#scope=north&list=together&sort=x&size=constructor&from=-1&by=x&set=1")
    expect(page.locator(".pager span")).to_contain_text("1\N{EN DASH}100 of")
    expect(page.locator("#detail .bars div")).to_have_count(1)


def test_it_says_that_a_store_is_being_restored(page, shop):
    page.goto(f"{shop.url}/#scope=north")
    expect(page.locator("#pulse b")).to_have_text("Live")
    latest = shop.site.latest
    latest.placement.homes, latest.placement.own = {"main": [0]}, [0]
    latest.drop("north")
    expect(page.locator("#trouble")).to_contain_text("out of date. The counts are being restored")
    page.reload()
    expect(page.locator("#notices")).to_contain_text("The counts are being restored")


def test_a_phone_with_the_token_sees_another_instances_scope_without_scrolling_sideways(
    page, new_site
):
    token, scope = "a-token-for-the-tests", "s" * 200
    served = Served({"main": counting()}, "store")
    owner, other = new_site(http_token=token), new_site(http_token=token, served=served)
    other.latest.note_manifest(owner.feed(scope, min_count=2).add([["w" * 300, "tea"], ["x"]] * 2))
    page.set_viewport_size({"width": 340, "height": 700})
    address = other.url.replace("//", f"//wall:{token}@")
    page.goto(f"{address}/#{urlencode({'item': 'w' * 300})}")
    expect(page.locator("#together .set")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_graph_keeps_long_names_apart(page, site):
    ranges = [f"{n} RETRO ALARM CLOCK IN BAKELITE" for n in range(40)]
    site.feed(min_count=2).add([[f"{one} RED", f"{one} BLUE"] for one in ranges] * 2)
    page.emulate_media(reduced_motion="reduce")
    page.goto(site.url)
    expect(page.locator("#graph text").first).to_be_visible()
    labels = page.locator("#graph text").all_text_contents()
    assert len(set(labels)) == len(labels) > 10
    boxes = [label.bounding_box() for label in page.locator("#graph text").all()]
    for a, b in combinations(boxes, 2):
        across = min(a["x"] + a["width"], b["x"] + b["width"]) - max(a["x"], b["x"])
        assert across < 0 or abs(a["y"] - b["y"]) > 0.8 * a["height"]


def test_the_graph_breaks_a_name_evenly_and_tells_namesakes_apart(page, site):
    names = {"1": "HOT DOG BUNS 11 OZ", "2": "BEANS GREEN: FS/WHL/CUT 14.5 OZ"}
    site.feed(min_count=2, names=names | {"3": "Cola", "4": "Cola"}).add("1 2 * 3, 3 4 * 3")
    page.goto(site.url)
    expect(page.locator("#graph tspan")).to_have_text(
        ["HOT DOG", "BUNS 11 OZ", "BEANS GREEN:", "FS/WHL/CUT 14.5 OZ", "Cola", "#3", "Cola", "#4"]
    )
