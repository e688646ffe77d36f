import pytest

from itemstream.cli.main import options_of
from itemstream.errors import UsageError
from itemstream.settings.loading import load

FILE = """
bootstrap_servers = "kafka:9092"
min_support = "1%"
exclude = "bag"

[views.chain]
by-scope = false
min_count = 5

[views.week]
window = "Weekly"
exclude = ["salt, coarse"]
min_support = ""
"""


@pytest.fixture
def views(tmp_path):
    def loaded(text, environ=None, **flags):
        (tmp_path / "shop.toml").write_text(text)
        flags["config"] = tmp_path / "shop.toml"
        return load(options_of("serve"), flags, environ or {}, set).stream.counting.all

    return loaded


def test_a_view_inherits_the_top_level_with_its_flags_and_replaces_what_it_names(views):
    main, chain, week = (view.flat() for view in views(FILE, max_size="3").values())
    assert chain == main | {"by_scope": False, "min_count": 5}
    assert week == main | {"window": "weekly", "exclude": ("salt, coarse",), "min_support": None}
    assert (main["max_size"], main["exclude"]) == (3, ("bag",))


def test_views_may_come_as_json(views):
    found = views(FILE, {"ITEMSTREAM_VIEWS": '{"day": {"window": "daily"}}'})
    assert {name: view.windowing.window for name, view in found.items()} == {
        "main": "landmark",
        "day": "daily",
    }


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ('[views.a]\nwindows = "daily"', "The view a cannot set 'windows'. Did you mean window?"),
        ('[views.a]\nitems_path = "x"', "cannot set 'items_path'. It may set min_support"),
        ('[views.a]\nwindow = "yearly"', "In the view a, window: 'yearly' is not a window"),
        ('[views.a]\nlower_support = "2%"', "In the view a, The lower support"),
        ("[views.a]\nmin_count = true", "In the view a, min_count:"),
        ("[views.rules]", "'rules' cannot name a view"),
        ('[views."a.b"]', "'a.b' cannot name a view"),
        ("[views.main]", "The view main is the top level"),
        ("[view.a]", "for a view, write [views.NAME]"),
        ('[views]\nwindow = "daily"', "write [views.NAME]"),
    ],
)
def test_a_wrong_view_is_named_with_what_to_do(views, section, message):
    with pytest.raises(UsageError) as refusal:
        views(f"{FILE}\n{section}")
    assert message in str(refusal.value)


def test_a_view_may_not_write_to_the_input(views):
    with pytest.raises(UsageError, match="The view week would write to the input topic"):
        views(FILE, input_topic="itemsets.week")
