import contextlib

import pytest

from tests.support.latest import Site


@pytest.fixture
def new_site():
    with contextlib.ExitStack() as stack:

        def new_site(latest=None, **settings):
            return stack.enter_context(contextlib.closing(Site(latest, **settings)))

        yield new_site


@pytest.fixture
def site(new_site):
    return new_site()
