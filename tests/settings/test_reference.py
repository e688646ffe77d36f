import pytest

from itemstream.cli.main import COMMANDS, options_of
from itemstream.settings.fields import settings_of
from tests.settings.reference import PAGE, page


def test_the_settings_page_is_true_to_the_code():
    assert PAGE.read_text(encoding="utf-8") == page(), "Run: python -m tests.settings.reference"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_setting_is_described(command):
    assert [one.key for one in settings_of(options_of(command)) if not one.description] == []
