import pytest
from pydantic import ValidationError

from itemstream.settings.kafka import KafkaSettings

USER = {"sasl_username": "shop", "sasl_password": "s3cret"}


def settings(**given):
    return KafkaSettings(**{"bootstrap_servers": "kafka:9092", **given})


@pytest.mark.parametrize("given", ["a:1,[::1]:2", " a:1 , [::1]:2, ", ["a:1", "[::1]:2"]])
def test_servers_are_taken_as_people_write_them(given):
    assert settings(bootstrap_servers=given).bootstrap_servers == "a:1,[::1]:2"


@pytest.mark.parametrize(
    ("given", "protocol"),
    [
        ({}, "PLAINTEXT"),
        ({"ssl_cafile": __file__}, "SSL"),
        (USER, "SASL_SSL"),
        (USER | {"security_protocol": "sasl_plaintext"}, "SASL_PLAINTEXT"),
    ],
)
def test_credentials_go_in_the_clear_only_on_request(given, protocol):
    assert settings(**given).protocol == protocol
    assert "s3cret" not in repr(settings(**given))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"bootstrap_servers": "kafka://shop:s3cret@kafka:9092"}, "no prefix"),
        ({"bootstrap_servers": "kafka:99999"}, "HOST:PORT"),
        ({"bootstrap_servers": ""}, "HOST:PORT"),
        ({"input_topic": "my baskets"}, "cannot name a topic"),
        ({"input_topic": "itemsets.log"}, "its own output"),
        ({"sasl_username": "shop"}, "ITEMSTREAM_SASL_PASSWORD"),
        ({"sasl_password": "s3cret"}, "--sasl-username"),
        (USER | {"security_protocol": "SSL"}, "does not use SASL"),
        ({"ssl_cafile": __file__, "security_protocol": "PLAINTEXT"}, "does not use TLS"),
        ({"ssl_keyfile": __file__}, "--ssl-certfile"),
    ],
)
def test_a_setting_that_would_be_ignored_or_misread_is_refused(given, said):
    with pytest.raises(ValidationError, match=said) as refusal:
        settings(**given)
    assert "s3cret" not in str(refusal.value)
