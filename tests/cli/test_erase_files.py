import pytest

from itemstream.cli.erase import _lines
from itemstream.errors import UsageError


def test_a_column_as_a_spreadsheet_saves_it_gives_its_values(tmp_path):
    text = '\ufeffC-1\r\n\r\n"C-2"\r\n "Lee, Ann" \r\n"[""pier"", 81]"\r\n["quay", 7]'
    (path := tmp_path / "requests.csv").write_bytes(text.encode())
    assert _lines(path) == ["C-1", "C-2", "Lee, Ann", '["pier", 81]', '["quay", 7]']


@pytest.mark.parametrize("line", ["C-1,Ann", "C-1;Ann", "C-1\tAnn", '"C-1","Ann"', '="007"'])
def test_a_row_of_several_columns_is_refused(tmp_path, line):
    (path := tmp_path / "requests.csv").write_text(f"C-0\n{line}\n")
    with pytest.raises(UsageError, match="several columns"):
        _lines(path)
