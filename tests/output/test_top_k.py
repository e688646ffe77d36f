"""What a reader is told about a threshold that was found, not given."""

import re

import pytest

from itemstream.output.console.printing import Printer
from itemstream.output.notices import hint, limits
from itemstream.settings.output import OutputSettings
from itemstream.settings.views import ViewsSettings
from tests.support.reports import report_of

SHOP = "milk bread * 40, tea jam * 30, gin tonic * 12, x * 18"


@pytest.mark.parametrize(
    ("given", "stated", "heading"),
    [
        ({}, (10, 1000, 10), "count of 10 or more ("),
        ({"top_k": 2}, (30, 2, 10), "count of 30 or more, for the top 2 ("),
        ({"top_k": 2, "min_support": "35%"}, (35, 2, 35), "count of 35 or more ("),
        ({"min_count": 5}, (5, None, None), "count of 5 or more ("),
    ],
)
def test_the_manifest_and_the_heading_say_where_the_threshold_stands(
    given, stated, heading, capsys
):
    report = report_of(SHOP, **given)
    manifest = report.manifest
    assert (manifest.min_count, manifest.top_k, manifest.min_count_floor) == stated
    with Printer(OutputSettings()) as printer:
        printer.print(report)
    assert heading in " ".join(capsys.readouterr().out.split())


def test_the_flags_suggested_for_rarer_pairs_find_them():
    stream = "milk * 20, tea jam * 3"
    said = hint(report_of(stream).manifest)
    top_k, min_count = re.search(r"--top-k (\d+) --min-count (\d+)", said).groups()
    assert report_of(stream, top_k=top_k, min_count=min_count).manifest.rules


def test_a_partial_result_names_the_threshold_that_is_in_force():
    manifest = report_of([list("abcdefgh")] * 10, max_itemsets=5).manifest
    assert "lower --top-k" in limits(manifest)[0]


@pytest.mark.parametrize(
    ("top", "view", "top_k", "floor"),
    [
        ({}, {"window": "daily"}, 1000, 10),
        ({}, {"min_support": "1%"}, None, 50),
        ({"top_k": 500}, {"min_support": "1%"}, 500, 50),
        ({"top_k": 500}, {"min_support": "1%", "top_k": ""}, None, 50),
        ({"min_support": "1%"}, {"top_k": 500}, 500, 50),
        ({"min_support": "1%"}, {"top_k": 500, "min_support": ""}, 500, 10),
        ({"min_support": "1%"}, {"min_support": ""}, 1000, 10),
    ],
)
def test_a_view_inherits_thresholds_that_were_given_but_not_the_default(top, view, top_k, floor):
    thresholds = ViewsSettings(**top, views={"v": view}).named("v").mining.thresholds()
    assert (thresholds.top_k, thresholds.min_count(5000)) == (top_k, floor)
