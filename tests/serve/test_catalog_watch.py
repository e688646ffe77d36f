"""The product table is read again when it changes, unless it is broken."""

import pytest

from itemstream.errors import ItemstreamError, UsageError
from itemstream.mining.batch import Batch
from itemstream.monitoring import metrics
from itemstream.serve.catalog import CatalogWatch
from itemstream.settings.views import ViewsSettings

TABLE = "sku,name,aisle,price\n1,Tea,A,2\n2,Jam,B,3\n3,Ham,B,4\n"


def watching(path):
    settings = ViewsSettings(catalog=path, views={"aisles": {"level": "aisle"}})
    return CatalogWatch(settings), settings


def settled(watch):
    watch.look()
    watch.look()
    return watch.current.names[False]["1"]


def is_stale():
    return metrics.REGISTRY.get_sample_value("itemstream_catalog_stale")


@pytest.fixture
def path(tmp_path):
    (path := tmp_path / "products.csv").write_text(TABLE)
    return path


def test_a_file_is_not_read_while_it_keeps_changing(path):
    watch, _ = watching(path)
    first = watch.current
    for more in range(3):
        path.write_text(TABLE.replace("Tea", "Chai") + "4,Nuts,C,1\n" * more)
        watch.look()
    assert watch.current is first
    assert settled(watch) == "Chai"
    second = watch.current
    assert settled(watch) == "Chai" and watch.current is second


def test_a_swap_of_links_as_kubernetes_makes_it(tmp_path):
    for folder, name in ("v1", "Tea"), ("v2", "Tee"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "products.csv").write_text(TABLE.replace("Tea", name))
    (tmp_path / "..data").symlink_to("v1")
    (tmp_path / "products.csv").symlink_to("..data/products.csv")
    watch, _ = watching(tmp_path / "products.csv")
    (tmp_path / "..new").symlink_to("v2")
    (tmp_path / "..new").replace(tmp_path / "..data")
    assert settled(watch) == "Tee"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        ("", "is empty"),
        ("sku,name,aisle,price\n1,Te,A,2\n2,Jam,B,3\n3,Ha", "middle of a line"),
        ("sku,name,aisle,price\n1,Te,A,2\n", "1 products where it had 3"),
        (TABLE.replace("aisle", "shelf"), "no column named 'aisle'"),
        (TABLE + "1,Tea,B,2\n", "more than one 'aisle'"),
    ],
)
def test_the_last_good_table_stays(path, caplog, text, message):
    watch, _ = watching(path)
    first = watch.current
    path.unlink() if text is None else path.write_text(text)
    settled(watch)
    settled(watch)
    assert (watch.current, is_stale(), caplog.text.count(message)) == (first, 1, 1)
    path.write_text(TABLE.replace("Tea", "Chai"))
    assert (settled(watch), is_stale()) == ("Chai", 0)


def test_there_is_no_start_without_the_table(tmp_path):
    with pytest.raises(UsageError, match="cannot be read"):
        watching(tmp_path / "none.csv")


def test_only_the_levels_own_column_defines_a_view(path):
    watch, settings = watching(path)

    def definitions(text):
        path.write_text(text)
        settled(watch)
        return [watch.current.settings_of(view).definition() for view in settings.all.values()]

    main, aisles = definitions(TABLE)
    assert main == ViewsSettings().main.definition()
    assert definitions("aisle,sku,name\nB,3.0,Bacon\nB,2.0,Jam\nA,1.0,Tea\n") == [main, aisles]
    assert definitions(TABLE.replace("Ham,B", "Ham,A"))[1] != aisles


def shop(products=range(200), blank=(), column="aisle"):
    def row(number):
        cells = {"name": f"Item {number}", "aisle": f"A{number % 7}"}
        return (
            f"{number},{','.join((cells | {column: ''} if number in blank else cells).values())}\n"
        )

    return "sku,name,aisle\n" + "".join(map(row, products))


def selling(path, baskets):
    path.write_text(shop())
    watch, _ = watching(path)
    watch.note_sales(Batch.of([list(map(str, basket)) for basket in baskets]))
    return watch


EVENLY = [[number] for number in range(200)]
FIRST_FIFTY = [[number % 50] for number in range(1000)]


@pytest.mark.parametrize(
    ("sales", "table", "words"),
    [
        (EVENLY, shop(range(120)), "for 40% of the sales"),
        (EVENLY, shop(range(180)), "for 10% of the sales"),
        ([], shop(range(120)), "for 40% of the products"),
        (EVENLY, shop(blank=range(2, 200)), "no 'aisle' for 99%"),
        (EVENLY, shop(blank=range(2, 200), column="name"), "no 'name' for 99%"),
        (EVENLY, shop([*range(120), *range(500, 900)]), "for 40% of the sales"),
        (FIRST_FIFTY, shop(range(60)), "60 products where it had 200"),
        (EVENLY + [[199]] * 100, shop(range(199)), "such as '199'"),
    ],
)
def test_a_table_that_lacks_much_of_what_is_sold_is_not_used(path, caplog, sales, table, words):
    watch = selling(path, sales)
    first = watch.current
    path.write_text(table)
    settled(watch)
    assert (watch.current, is_stale()) == (first, 1)
    assert words in caplog.text and "--accept-catalog" in caplog.text


@pytest.mark.parametrize(
    ("sales", "table"),
    [
        (FIRST_FIFTY, shop(range(120))),
        (FIRST_FIFTY, shop(range(4, 200), blank=range(60, 200)) + "1,Item 1,A1\n"),
        (EVENLY, shop(range(192))),
        (EVENLY + [[777]] * 500, shop(range(201))),
    ],
)
def test_one_that_drops_little_or_only_what_is_not_sold_is(path, sales, table):
    watch = selling(path, sales)
    first = watch.current
    path.write_text(table)
    settled(watch)
    assert (watch.current is first, is_stale()) == (False, 0)


def test_what_sells_now_outweighs_a_long_history(path):
    watch = selling(path, [])
    for _ in range(30):
        watch.note_sales(Batch.of([list(map(str, range(100)))] * 1000))
    watch.note_sales(Batch.of([list(map(str, range(120, 200)))] * 200))
    path.write_text(shop(range(120)))
    settled(watch)
    assert is_stale() == 1


class SharedRecord:
    record = None

    def coverage(self, _):
        return self.record

    def record_coverage(self, _, coverage):
        self.record = coverage


@pytest.mark.parametrize("is_standby_first", [False, True])
def test_an_instance_that_knows_no_sales_cannot_let_a_table_in_for_the_others(
    path, monkeypatch, is_standby_first
):
    monkeypatch.setattr("itemstream.serve.catalog._RETRY_SECONDS", 0)
    ledger, busy = SharedRecord(), selling(path, FIRST_FIFTY)
    standby, whole = watching(path)[0], busy.current.digest
    for watch in busy, standby:
        watch.begin(ledger, None)
    busy.note_sales(Batch.of([[str(number)] for number in range(120, 200)] * 5))
    path.write_text(shop(range(120)))
    for watch in [standby] * is_standby_first + [busy, standby, busy]:
        watch.compare(ledger, None)
        settled(watch)
        watch.compare(ledger, None)
    assert busy.current.digest == whole
    assert is_standby_first or standby.current.digest == whole
    assert metrics.REGISTRY.get_sample_value("itemstream_catalog_differs") == is_standby_first
    with pytest.raises(ItemstreamError, match="--accept-catalog"):
        watching(path)[0].begin(ledger, None)


def test_an_instance_that_knows_no_sales_goes_by_those_on_record(path):
    ledger, busy, standby = SharedRecord(), selling(path, FIRST_FIFTY), watching(path)[0]
    for watch in busy, standby:
        watch.begin(ledger, None)
    path.write_text(shop(range(120)))
    settled(standby)
    assert (standby.current.products, is_stale()) == (120, 0)


def test_a_start_weighs_the_many_small_sellers_too(path):
    path.write_text(shop(range(10_000)))
    ledger, watch = SharedRecord(), watching(path)[0]
    watch.note_sales(Batch.of([[str(number)] for number in [*range(3000), *range(10_000)]]))
    watch.begin(ledger, None)
    path.write_text(shop(range(6000)))
    with pytest.raises(ItemstreamError, match="for 31% of the sales"):
        watching(path)[0].begin(ledger, None)
