from types import SimpleNamespace

import pytest
from pydantic import Field, SecretStr

from itemstream.errors import UsageError
from itemstream.settings.base import SettingsGroup
from itemstream.settings.fields import settings_of
from itemstream.settings.flags import read_flags
from itemstream.settings.input import InputSettings
from itemstream.settings.items import ItemSettings
from itemstream.settings.loading import load
from itemstream.settings.mining import MiningSettings

SECRET = "hunter2-secret"


class Options(SettingsGroup):
    mining: MiningSettings
    input: InputSettings
    items: ItemSettings
    token: SecretStr | None = Field(None, min_length=6, max_length=20, description="A secret.")


@pytest.fixture
def loaded(tmp_path):
    def run(*flags, toml=None, **variables):
        if toml is not None:
            (tmp_path / "shop.toml").write_bytes(toml.encode() if isinstance(toml, str) else toml)
            flags += ("--config", str(tmp_path / "shop.toml"))
        environ = {f"ITEMSTREAM_{key.upper()}": value for key, value in variables.items()}
        given = read_flags(settings_of(Options), flags, "itemstream mine", "")
        options = load(Options, given, environ, lambda: {"http_port", *Options.flat_keys()})
        return SimpleNamespace(**options.flat())

    return run


def test_a_flag_beats_a_variable_which_beats_the_file(loaded):
    toml = "min_count = 1\nmax_size = 1\nmax_itemsets = 1"
    options = loaded("--min-count", "3", toml=toml, min_count="2", max_size="2")
    assert (options.min_count, options.max_size, options.max_itemsets) == (3, 2, 1)


def test_a_flag_turns_off_a_switch_from_the_file(loaded):
    assert loaded(toml="fold_case = true").fold_case
    assert not loaded("--no-fold-case", toml="fold_case = true").fold_case


def test_a_variable_may_name_the_file(loaded, tmp_path):
    (tmp_path / "other.toml").write_text("min_count = 4")
    assert loaded(config=str(tmp_path / "other.toml")).min_count == 4


def test_a_file_as_notepad_saves_it_is_read(loaded):
    options = loaded(toml='\ufeffmin-support = 0.07\r\nexclude = 123\r\nwhere = "a=b"\r\n')
    assert (options.min_support, options.exclude, options.where) == ("0.07", ("123",), ("a=b",))


def test_other_commands_settings_and_unrelated_or_empty_variables_are_passed_over(loaded):
    options = loaded(toml="http_port = 1", service_host="10.0.0.1", http_port="2", min_count="")
    assert vars(options) == Options().flat()


def test_lists_come_from_each_source(loaded):
    assert loaded("--exclude", "a, b", "--exclude", "c", exclude="d").exclude == ("a, b", "c")
    assert loaded(exclude='["a, b", "c"]').exclude == ("a, b", "c")
    assert loaded(where="tags[]=x").where == ("tags[]=x",)


def test_confidence_may_be_a_percentage(loaded):
    assert loaded("--min-confidence", "57%").min_confidence == 0.57


@pytest.mark.parametrize(
    ("flags", "sources", "message"),
    [
        (["--min-suport", "1%"], {}, "no flag --min-suport. Did you mean --min-support?"),
        (["--exclude", "whole", "milk"], {}, "Quote any value"),
        ([], {"min_suport": "1%"}, "Did you mean ITEMSTREAM_MIN_SUPPORT?"),
        ([], {"toml": "min_suport = 0.1"}, "'min_suport', which is no setting. Did you mean min_s"),
        ([], {"toml": "[mining]\nmin_count = 1"}, "section [mining]"),
        ([], {"toml": "min_support = 1%"}, "not valid TOML"),
        ([], {"toml": "min_count = 1".encode("utf-16")}, "not UTF-8"),
        (["--config", "absent.toml"], {}, "absent.toml cannot be read"),
        ([], {"toml": "min_count = 0"}, "min_count in "),
        ([], {"min_count": "ten"}, "ITEMSTREAM_MIN_COUNT: 'ten' is refused"),
        ([], {"exclude": "POST,DOT"}, "JSON list"),
        (["--min-lift", "nan"], {}, "--min-lift: 'nan' is refused"),
        (["--min-support", "1%", "--lower-support", "2%"], {}, "above the minimum support"),
        (["--items-path", "a..b"], {}, "not a path"),
        (["--items-path", "a[.b"], {}, "not a path"),
        (["--items-path", "@key"], {}, "@key is its key"),
        (["--scope-path", "stores[].id"], {}, "many values"),
        (["--where", "status"], {}, "not a condition"),
        (["--where", "total>=many"], {}, "not a condition"),
        (["--cancel-where", "a=b"], {}, "needs --id-path"),
        (["--time-path", "t", "--time-format", "DD/MM/YYYY"], {}, "a year, a month and a day"),
        (["--time-path", "t", "--time-format", "%d/%m/%Y %d"], {}, "a year, a month and a day"),
        (["--timezone", "Mars/Olympus"], {}, "not a time zone"),
    ],
)
def test_a_wrong_setting_is_named_with_its_source(loaded, flags, sources, message):
    with pytest.raises(UsageError) as refusal:
        loaded(*flags, **sources)
    assert message in str(refusal.value)


def test_a_secret_comes_from_a_variable_or_a_file(loaded, tmp_path):
    (tmp_path / "token").write_text("from-a-file\n")
    assert loaded(token=SECRET).token.get_secret_value() == SECRET
    options = loaded("--token-file", str(tmp_path / "token"), token=SECRET)
    assert options.token.get_secret_value() == "from-a-file"
    assert "from-a-file" not in repr(options)


@pytest.mark.parametrize(
    ("flags", "sources"),
    [
        (["--token", SECRET], {}),
        (["--tokn", SECRET], {}),
        ([f"--tokn={SECRET}"], {}),
        (["--token-file", SECRET], {}),
        ([], {"token": SECRET * 2}),
        ([], {"token": SECRET, "token_file": "token"}),
        ([], {"token": SECRET, "cancel_where": "a=b"}),
        ([], {"toml": f"token = {SECRET}"}),
        ([], {"toml": f'token = ["{SECRET}"]'}),
    ],
)
def test_no_refusal_repeats_a_secret(loaded, flags, sources):
    with pytest.raises(UsageError) as refusal:
        loaded(*flags, **sources)
    assert SECRET not in str(refusal.value)


def test_meaning_ignores_order_spelling_and_limits():
    one = InputSettings(where=("a=1", "b!=2"), max_basket_items=5)
    assert one.meaning() == InputSettings(where=("b != 2", "a==1")).meaning()
    assert one.meaning() != InputSettings(where=("a=1",)).meaning()


def test_true_in_the_file_is_not_the_number_one(loaded):
    with pytest.raises(UsageError, match="'true' is refused"):
        loaded(toml="min_count = true")
