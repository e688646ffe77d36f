import pytest

BASKETS = [["Tea"]] * 20 + [["tea"]] * 2


@pytest.mark.parametrize(
    ("text", "said"),
    [("tea", "it is too rare, with a count of at most 2."), ("TEA", "Near in spelling: Tea, tea.")],
)
def test_another_letter_case_of_a_code_is_another_item(mine, text, said):
    outcome = mine(BASKETS, "--min-count", 5, "--item", text)
    assert (outcome.counts(), said in outcome.err) == ({}, True)


def test_fold_case_reaches_the_item_that_is_asked_for(mine):
    outcome = mine(BASKETS, "--min-count", 5, "--item", "TEA", "--fold-case")
    assert outcome.counts() == {frozenset({"tea"}): 22}
