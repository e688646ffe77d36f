"""A real broker with TLS, SASL and its authorizer on."""

import argparse
import itertools
import subprocess
from pathlib import Path

from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from pydantic.alias_generators import to_snake

from itemstream.client.connection import BrokerRefusedError, new_admin
from itemstream.demo.broker_local import LocalBroker, free_port
from itemstream.settings.kafka import KafkaSettings
from tests.support.programs import require
from tests.support.service import environment
from tests.support.waiting import eventually

PASSWORD = "correct-h0rse"
KEY_PASSWORD = "battery-st4ple"
ACL_SCRIPT = Path(__file__).parents[2] / "deploy/kafka/acls.sh"
_LOGIN = "org.apache.kafka.common.security.{} required{};"


def make_certificates(folder):
    """Write NAME.pem and NAME.key for an authority, its broker and client, and a stranger."""

    def openssl(*arguments):
        subprocess.run(
            [require("openssl"), *arguments], cwd=folder, check=True, capture_output=True
        )

    def certify(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", f"{name}.key"]
        openssl("req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options)

    signed = ["-CA", "authority.pem", "-CAkey", "authority.key"]
    signed += ["-addext", "basicConstraints=CA:FALSE"]
    certify("authority", "-nodes")  # With no keyUsage, as most recipes for Kafka make it.
    certify("stranger", "-nodes", "-addext", "keyUsage=keyCertSign,digitalSignature")
    certify("broker", "-nodes", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify("client", "-passout", f"pass:{KEY_PASSWORD}", *signed)
    both = (folder / "broker.key").read_text() + (folder / "broker.pem").read_text()
    (folder / "keystore.pem").write_text(both)


def acls_of(role, principal, names):
    """Read the kafka-acls.sh calls that the deployment script makes for a role."""
    variables = {
        "KAFKA_ACLS": "echo",
        "ITEMSTREAM_INPUT_TOPIC": names.input,
        "ITEMSTREAM_OUTPUT_TOPIC": names.itemsets,
    }
    calls = subprocess.check_output([ACL_SCRIPT, role, principal], env=environment(variables))
    parser, kinds = argparse.ArgumentParser(), ("topic", "group", "transactional_id")
    parser.add_argument("--add", action="store_true", required=True)
    parser.add_argument("--allow-principal", required=True)
    parser.add_argument("--resource-pattern-type", required=True, type=str.upper)
    for repeatable in ("operation", *kinds):
        parser.add_argument("--" + repeatable.replace("_", "-"), action="append", default=[])
    for call in (parser.parse_args(line.split()) for line in calls.decode().splitlines()):
        matching = ACLResourcePatternType[call.resource_pattern_type]
        for kind in kinds:
            for name, operation in itertools.product(getattr(call, kind), call.operation):
                resource = ResourcePattern(ResourceType[kind.upper()], name, matching)
                allowed = ACLOperation[to_snake(operation).upper()]
                yield ACL(call.allow_principal, "*", allowed, ACLPermissionType.ALLOW, resource)


class SecuredBroker(LocalBroker):
    """Its plaintext port is the test's own way in, with every right. The others are the users'.

    SASL_SSL offers SCRAM-SHA-512 and PLAIN (to the user "plain"), SASL_PLAINTEXT offers
    SCRAM-SHA-256, and SSL asks for a client certificate.
    """

    def __init__(self, folder):
        make_certificates(folder)
        ports = {protocol: free_port() for protocol in ("SASL_SSL", "SASL_PLAINTEXT", "SSL")}
        self.addresses = {protocol: f"127.0.0.1:{port}" for protocol, port in ports.items()}
        scram = _LOGIN.format("scram.ScramLoginModule", "")
        plain = _LOGIN.format("plain.PlainLoginModule", f' user_plain="{PASSWORD}"')
        properties = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "keystore.pem",
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": "authority.pem",
            "listener.name.ssl.ssl.client.auth": "required",
            "listener.name.sasl_ssl.sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
            "listener.name.sasl_ssl.plain.sasl.jaas.config": plain,
            "listener.name.sasl_plaintext.sasl.enabled.mechanisms": "SCRAM-SHA-256",
            "listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": scram,
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
        super().__init__(folder, listeners=ports, properties=properties)

    def scram_flags(self, user):
        """The settings for SCRAM over TLS, all but the password."""
        return {
            "bootstrap_servers": self.addresses["SASL_SSL"],
            "ssl_cafile": self.data_dir / "authority.pem",
            "sasl_username": user,
        }

    def add_user(self, user, acls=()):
        """Make a SCRAM user with PASSWORD. The broker learns of it after the ACLs."""
        with new_admin(KafkaSettings(bootstrap_servers=self.bootstrap_servers)) as admin:
            if acls := list(acls):
                assert not admin.create_acls(acls)["failed"]
            for mechanism in ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512:
                credential = UserScramCredentialUpsertion(user, mechanism, PASSWORD)
                admin.alter_user_scram_credentials([credential])

        def can_log_in():
            try:
                new_admin(KafkaSettings(**self.scram_flags(user), sasl_password=PASSWORD)).close()
            except BrokerRefusedError:
                return False
            return True

        eventually(can_log_in, f"the broker to know {user}")
