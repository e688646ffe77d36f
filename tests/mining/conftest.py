import pytest

from tests.mining.plain import LENGTHS, skewed_lists


@pytest.fixture(params=LENGTHS)
def lists(request):
    return skewed_lists(request.param)
