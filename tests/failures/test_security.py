"""TLS, SASL and the ACL list, against a real broker with its authorizer on."""

import base64
import logging
import ssl

import pytest
from kafka import TopicPartition

from itemstream.client import connection
from itemstream.client.connection import BrokerRefusedError, new_admin, new_consumer, new_producer
from itemstream.client.offsets import first_offsets
from itemstream.errors import UsageError
from itemstream.settings.kafka import KafkaSettings
from tests.support.deployment import Deployment
from tests.support.exactness import Witness
from tests.support.secured import KEY_PASSWORD, PASSWORD, SecuredBroker, acls_of
from tests.support.traffic import Traffic, baskets

LOGIN = {"ITEMSTREAM_SASL_PASSWORD": PASSWORD}


@pytest.fixture(scope="module")
def secured(java_and_jars, tmp_path_factory):
    broker = SecuredBroker(tmp_path_factory.mktemp("secured"))
    broker.start()
    try:
        broker.add_user("nobody")
        yield broker
    finally:
        broker.kill()


@pytest.fixture
def deployment(secured, tmp_path):
    with Deployment(secured.bootstrap_servers, tmp_path) as deployment:
        yield deployment


@pytest.fixture
def ways_in(secured):
    """Settings that work, by name."""
    files, addresses = secured.data_dir, secured.addresses
    scram = secured.scram_flags("nobody") | {"sasl_password": PASSWORD}
    return {
        "scram": scram,
        "plain": scram | {"sasl_mechanism": "PLAIN", "sasl_username": "plain"},
        "scram without tls": scram
        | {
            "bootstrap_servers": addresses["SASL_PLAINTEXT"],
            "security_protocol": "SASL_PLAINTEXT",
            "sasl_mechanism": "SCRAM-SHA-256",
            "ssl_cafile": None,
        },
        "mutual tls": {
            "bootstrap_servers": addresses["SSL"],
            "ssl_cafile": files / "authority.pem",
            "ssl_certfile": files / "client.pem",
            "ssl_keyfile": files / "client.key",
            "ssl_key_password": KEY_PASSWORD,
        },
    }


def assert_holds_no_secret(text):
    for secret in PASSWORD, KEY_PASSWORD:
        assert secret not in text
        assert base64.b64encode(secret.encode()).decode().rstrip("=") not in text


def test_each_way_in_works_and_logs_no_secret_at_any_level(ways_in, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "kafka")
    for settings in ways_in.values():
        with new_admin(KafkaSettings(**settings)) as admin:
            assert admin.describe_topics([]) == []
    assert "Authenticated as plain" in caplog.text
    assert_holds_no_secret(caplog.text)


def test_a_refusal_names_its_cause_without_waiting_for_a_timeout(secured, ways_in, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 3600)
    files = secured.data_dir
    stranger = {"ssl_certfile": files / "stranger.pem", "ssl_keyfile": files / "stranger.key"}
    no_certificate = dict.fromkeys(["ssl_certfile", "ssl_keyfile", "ssl_key_password"])
    by_name = secured.addresses["SASL_SSL"].replace("127.0.0.1", "localhost")
    for way, mistake, said in [
        ("scram", {"sasl_password": KEY_PASSWORD}, "refused the password of the user 'nobody'"),
        ("plain", {"sasl_password": KEY_PASSWORD}, "refused the password of the user 'plain'"),
        ("scram", {"sasl_mechanism": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256"),
        ("scram", {"ssl_cafile": None}, "is not trusted"),
        ("scram", {"ssl_cafile": files / "stranger.pem"}, "is not trusted"),
        ("scram", {"bootstrap_servers": by_name}, "not valid for 'localhost'"),
        ("mutual tls", stranger, "ended the TLS handshake"),
        ("mutual tls", no_certificate, "ended the TLS handshake"),
        ("mutual tls", no_certificate | {"ssl_cafile": None}, "most likely TLS"),
        ("scram without tls", {"bootstrap_servers": secured.bootstrap_servers}, "not use SASL"),
    ]:
        for connect in new_admin, new_consumer, new_producer:
            with pytest.raises(BrokerRefusedError, match=said) as refusal:
                connect(KafkaSettings(**ways_in[way] | mistake))
            assert_holds_no_secret(str(refusal.value))


def test_a_private_authority_is_trusted_by_every_python(secured, ways_in, monkeypatch):
    """Python 3.13 asks for extensions that `openssl req` leaves out unless it is told."""
    default_context = ssl.create_default_context

    def as_in_python_3_13(**options):
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    with new_admin(KafkaSettings(**ways_in["scram"])) as admin:
        assert admin.describe_topics([]) == []


def test_tls_files_that_cannot_be_used_are_named(secured, ways_in):
    for mistake, said in [
        ({"ssl_key_password": None}, "ITEMSTREAM_SSL_KEY_PASSWORD"),
        ({"ssl_key_password": PASSWORD}, "ITEMSTREAM_SSL_KEY_PASSWORD"),
        ({"ssl_cafile": secured.data_dir / "client.key"}, "--ssl-cafile takes a PEM file"),
    ]:
        with pytest.raises(UsageError, match=said):
            new_admin(KafkaSettings(**ways_in["mutual tls"] | mistake))


@pytest.mark.parametrize(
    ("password", "said"),
    [(KEY_PASSWORD, "refused the password"), (PASSWORD, "Kafka denies this user")],
)
def test_the_service_ends_with_one_clear_line_when_refused(secured, deployment, password, said):
    instance = deployment.serve(
        env={"ITEMSTREAM_SASL_PASSWORD": password},
        log_level="warning",
        **secured.scram_flags("nobody"),
    )
    assert instance.wait_for_exit() == 1
    (line,) = instance.log.splitlines()
    assert said in line
    assert_holds_no_secret(line)


def test_each_role_does_its_work_over_scram_and_tls_with_only_its_acls(secured, deployment):
    names = deployment.names
    for role in "service", "show", "verify", "erase", "reset", "produce", "preview":
        secured.add_user(role, acls_of(role, f"User:{role}", names))

    def run(command, *arguments, user=None):
        flags = secured.scram_flags(user or command)
        return deployment.run(command, *arguments, env=LOGIN, **flags)

    password_file = deployment.folder / "password"
    password_file.write_text(PASSWORD + "\n")
    witness = Witness(deployment, capacity=200)
    deployment.create_input(partitions=1)
    instance = deployment.serve(
        **witness.flags,
        **secured.scram_flags("service"),
        sasl_password_file=password_file,
        checkpoint_seconds=0.5,
        customer_path="customer",
        erase_within="20s",
        log_level="debug",
    ).wait_until_ready()
    log = TopicPartition(names.log, 0)
    with Traffic(deployment, baskets()) as traffic:
        deployment.send([b"not json"])
        instance.wait_for(lambda: first_offsets(deployment.admin, [log])[log], "a trim")
    witness.assert_exact(traffic.sent)
    assert len(deployment.rows(names.rejected)) == 1
    for arguments in ["--customer", "ann", "--yes", "--wait"], ["--status"]:
        done = run("erase", *arguments)
        assert done.returncode == 0, done.stderr
    assert not deployment.rows(names.rejected)
    assert instance.metric("itemstream_recoveries_total") == 0
    assert_holds_no_secret(instance.log + instance.get("/metrics")[1])
    instance.stop()

    basket = deployment.folder / "basket.jsonl"
    basket.write_text('["tea"]\n')
    for command, *arguments in ["show"], ["verify"], ["produce", basket], ["preview"]:
        done = run(command, *arguments)
        assert done.returncode == 0, done.stderr
    for command in ["verify"], ["erase", "--customer", "ann", "--yes"], ["reset", "--yes"]:
        denied = run(*command, user="show")
        assert denied.returncode == 1
        assert "Kafka denies this user" in denied.stderr
    done = run("reset", "--yes")
    assert done.returncode == 0, done.stderr

    # More log partitions have the service grow the topics that it kept.
    instance.start(log_partitions=2)
    instance.wait_for(lambda: instance.metric("itemstream_snapshots_total"), "a new landmark")
