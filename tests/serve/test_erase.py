"""`itemstream erase`, with a service that is killed halfway through it."""

import zlib
from contextlib import suppress

import numpy as np
import pytest

from itemstream.tools.erase import Eraser
from itemstream.tools.reader import Reader, newest
from tests.serve.test_ledger import HEAD_V1
from tests.serve.test_views import verified

SOON = {"erase_within": "4s", "min_count": 2, "customer_path": "who", "snapshot_seconds": 0.2}
CUSTOMER, ITEM = "zelda-quux", "rare-truffle"
BASKET = ["tea", ITEM]


def counts(deployment, view="main"):
    with Reader(deployment.settings, view) as reader:
        return {one.scope: one.transactions for one in newest(reader.manifests())}


def bytes_in(deployment, topic):
    """Give all that can be read of a topic, aborted records too, also unpacked."""
    parts = []
    for record in deployment.records(topic, isolation_level="read_uncommitted"):
        value = record.value or b""
        parts += [record.key or b"", value, *(one for _, one in record.headers)]
        with suppress(zlib.error):
            parts.append(zlib.decompress(value))
    return b"\n".join(parts)


def holds(content, word):
    """The log's format subtracts a column's least byte from each, so look for the differences."""
    word, content = (np.diff(np.frombuffer(one, np.uint8)) for one in (word.encode(), content))
    return word.tobytes() in content.tobytes()


def traces(deployment, words, items=()):
    """Name the places that hold any of these. Published totals may still name an item."""
    names = deployment.names
    stored = {names.log, names.kept, names.ledger, names.rejected}
    topics = [one for one in deployment.admin.list_topics() if one.startswith(names.itemsets)]
    places = {one: bytes_in(deployment, one) for one in topics}
    files = deployment.folder.glob("**/state/**/*")
    places |= {str(one): one.read_bytes() for one in files if one.is_file()}
    return {
        (place.removeprefix(names.itemsets), word)
        for place, held in places.items()
        for word in (*words, *(items if place in stored else ()))
        if holds(held, word)
    }


def erase(deployment, *flags):
    done = deployment.run("erase", *flags, yes=True)
    assert done.returncode == 0, done.stderr
    return done


def erase_through_a_crash(deployment, instance, flags, before, after, words):
    def shows(wanted):
        instance.wait_for(lambda: counts(deployment) == wanted, wanted)

    shows(before)
    instance.wait_for(lambda: holds(bytes_in(deployment, deployment.names.kept), ITEM), "it")
    assert {word for _, word in traces(deployment, words)} == set(words)
    erase(deployment, *flags)
    shows(after)
    assert instance.metric("itemstream_erasing_since_timestamp_seconds") > 0
    instance.kill()
    assert Eraser(deployment.settings, deployment.admin).unfinished_since()

    instance.start()
    assert deployment.run("erase", wait=True).stdout == "Every erasure is done.\n"
    instance.wait_for(
        lambda: not instance.metric("itemstream_erasing_since_timestamp_seconds"), "the metric"
    )
    assert counts(deployment) == after
    instance.kill()
    assert traces(deployment, words, [ITEM]) == set()
    assert verified(deployment).count("matches the log") == len(after)


def test_orders_go_with_their_ids_tombstones_and_rejected_records(deployment):
    def order(key, store, who, items):
        deployment.send([{"store": store, "who": who, "items": items}], key=key.encode())

    deployment.create_input(2)
    for number in range(8):
        order(f"other-{number}", ("north", "south")[number % 2], "ann", ["tea", "jam"])
    order("secret-1", "north", CUSTOMER, BASKET)
    order("secret-1", "north", "", ["tea", "jam"])  # An edit need not name its customer.
    order("secret-2", "south", CUSTOMER, BASKET)
    order("secret-3", "south", CUSTOMER, BASKET)
    deployment.send([None], key=b"secret-3")
    order("secret-4", "south", CUSTOMER, {"not": "a list"})
    order("secret-5", "north", "ann", BASKET)
    settings = {"scope_path": "store", "id_path": "@key", "log_partitions": 2}
    config = deployment.folder / "views.toml"
    config.write_text('[views.chain]\nby_scope = false\nwindow = "last:100"\n')
    instance = deployment.serve(config=config, **SOON, **settings)

    erase_through_a_crash(
        deployment,
        instance,
        ["--customer", CUSTOMER, "--id", "secret-5"],
        {"north": 6, "south": 5},
        {"north": 4, "south": 4},
        [CUSTOMER, *(f"secret-{number}" for number in (1, 2, 3, 5))],
    )
    assert deployment.records(deployment.names.rejected) == []
    assert "matches the log: 8 transactions" in verified(deployment, "chain")


def test_a_basket_of_lines_goes_whole_if_any_line_names_the_customer(deployment):
    lines = [(f"other-{n}", "ann", item) for n in range(4) for item in ("tea", "jam")]
    lines += [("secret-1", CUSTOMER, "tea"), ("secret-1", "", ITEM), ("secret-2", "ann", ITEM)]
    deployment.create_input(2)
    deployment.send(
        {"order": order, "line": f"{order}-{item}", "who": who, "item": item}
        for order, who, item in lines
    )
    instance = deployment.serve(basket_path="order", id_path="line", items_path="item", **SOON)
    customers, ids = deployment.folder / "customers.txt", deployment.folder / "ids.txt"
    customers.write_text(f"\ufeffnobody\r\n\r\n{CUSTOMER}\r\n", "utf-8")
    ids.write_text("secret-2")

    erase_through_a_crash(
        deployment,
        instance,
        ["--customer-file", customers, "--id-file", ids],
        {"all": 6},
        {"all": 4},
        [CUSTOMER, "secret-1", "secret-2"],
    )


def test_plain_baskets_go_by_their_customer(deployment):
    deployment.create_input(1)
    deployment.send(
        [{"who": "ann", "items": ["tea", "jam"]}, {"who": CUSTOMER, "items": BASKET}] * 3
    )
    instance = deployment.serve(**SOON)

    erase_through_a_crash(
        deployment, instance, ["--customer", CUSTOMER], {"all": 6}, {"all": 3}, [CUSTOMER]
    )
    assert "An erasure took 3 records from log partition 0." in instance.log_file.read_text()
    for flag, text, message in ("--id", "7", "have no ids"), ("--customer", " ", "cannot be blank"):
        refused = deployment.run("erase", flag, text, yes=True)
        assert (refused.returncode, message in refused.stderr) == (2, True)


def test_customers_can_be_erased_only_once_the_service_has_read_them(deployment, start):
    deployment.create_input(1)
    start().wait_until_ready().stop()
    refused = deployment.run("erase", customer="ann", yes=True)
    assert (refused.returncode, "never run with --customer-path" in refused.stderr) == (2, True)
    start(customer_path="who").wait_until_ready()
    erase(deployment, "--customer", "ann")


def test_an_erasure_with_no_instance_running_also_takes_unread_input(deployment, start, check):
    other, theirs = {"who": "ann", "items": ["tea", "jam"]}, {"who": CUSTOMER, "items": BASKET}
    deployment.create_input(2)
    deployment.send([other, theirs])
    (service := start(**SOON)).snapshot(2)
    service.stop()
    deployment.send([other, theirs, theirs])

    unasked = deployment.run("erase", customer=CUSTOMER)
    assert (unasked.returncode, "Add --yes" in unasked.stderr) == (2, True)
    eraser = Eraser(deployment.settings, deployment.admin)
    assert eraser.unfinished_since() is None
    told = deployment.run("erase", customer=CUSTOMER, yes=True, status=True)
    assert (told.returncode, "is not done yet" in told.stdout) == (3, True)
    assert "has yet to read some of its input" in told.stderr
    assert CUSTOMER not in told.stdout + told.stderr

    service = start(**SOON)
    assert deployment.run("erase", wait=True).returncode == 0
    check(service.snapshot(2), [other["items"]] * 2, count=2)
    assert traces(deployment, [CUSTOMER], [ITEM]) == set()
    deployment.send([theirs])  # A later purchase counts.
    service.snapshot(3)
    verified(deployment)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b" \n\n", "lists nothing"), ("zoë".encode("utf-16"), "UTF-8"), (None, "--customer-file")],
)
def test_a_file_that_is_empty_missing_or_not_utf_8_is_refused(deployment, content, message):
    path = deployment.folder / "customers.txt"
    if content:
        path.write_bytes(content)
    done = deployment.run("erase", customer_file=path, yes=True)
    assert (done.returncode, message in done.stderr) == (2, True), done.stderr


def test_it_needs_somebody_to_erase_and_a_history_of_this_release(deployment):
    def refusal(*flags):
        done = deployment.run("erase", *flags, yes=True)
        return done.returncode, done.stderr

    for flags, status, message in (
        ([], 2, "Say what to erase"),
        (["--customer", "ann"], 1, "has no history"),
    ):
        code, said = refusal(*flags)
        assert (code, message in said) == (status, True), said
    assert not [one for one in deployment.admin.list_topics() if deployment.names.itemsets in one]

    deployment.create_topic(deployment.names.ledger, 2)
    deployment.producer.send(deployment.names.ledger, HEAD_V1, b"landmark", partition=0).get(60)
    assert "Upgrade the service" in refusal("--customer", "ann")[1]
