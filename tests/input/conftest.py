import pytest

from itemstream.input.files.reading import read_events
from itemstream.settings.files import FileSettings


@pytest.fixture
def written(tmp_path):
    def write(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return FileSettings(file=tmp_path / name, **options)

    return write


@pytest.fixture
def read(written):
    def baskets(name, content, **options):
        parts = read_events(written(name, content, **options), 0)
        return [set(basket) for part in parts for basket in part.baskets.transactions()]

    return baskets
