import pytest

from itemstream.errors import UsageError
from itemstream.input.conditions import Filter, Verdict, values_in
from itemstream.settings.paths import Condition


def passes(document, *where):
    return Filter(where).judge(values_in(document, None)) == Verdict.KEPT


@pytest.mark.parametrize(
    ("condition", "passing", "failing"),
    [
        ("q>0", [1, 0.5, "2", " 1e3 ", [0, 1]], [0, -1, "-0.5", "many", "", None, True, [], {}]),
        ("q >= 10", [10, "10.0", 10**30], [9.99, "9", "NaN", "inf"]),
        ("q<-.5", [-1], [-0.5, None]),
        ("q<=0.1", [0.1, "0.10"], [0.11]),
        ("q=41", [41, 41.0, "41", "41.0", "41.00"], ["041", "41.5", "4.1e1"]),
        ("q=41.0", [41, "41"], ["410"]),
        ("q!=41", ["42.0", None], ["41.0"]),
        ("q=1.10", ["1.10", 1.1], ["1.1"]),
        ("q=False", [False, "false", "FALSE"], [True, 0, ""]),
        ("q=a>5", ["a>5"], [6]),
    ],
)
def test_what_passes_a_condition(condition, passing, failing):
    assert [value for value in passing + failing if passes({"q": value}, condition)] == passing


def test_comparisons_on_one_path_must_all_hold():
    assert [q for q in range(6) if passes({"q": q}, "q>1", "q<4")] == [2, 3]


def test_a_record_that_fails_where_is_filtered_even_if_it_is_cancelled():
    judge = Filter(["q>0"], ["refund>=1"]).judge
    documents = [{"q": 1}, {"q": 1, "refund": 1}, {"q": 0, "refund": 1}]
    verdicts = [judge(values_in(document, None)) for document in documents]
    assert verdicts == [Verdict.KEPT, Verdict.CANCELLED, Verdict.FILTERED]


@pytest.mark.parametrize("text", ["q>many", "q>=", "q<>1", "q>=2025-01-01", ">1"])
def test_only_numbers_are_compared(text):
    with pytest.raises(UsageError, match="compare with a number"):
        Condition.parse(text)
