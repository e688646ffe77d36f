"""Admin calls on a real broker that throttles them, refuses them, or is too old."""

import pytest
from kafka import TopicPartition
from kafka.protocol.admin.client_quotas import AlterClientQuotasRequest

from itemstream.client.connection import new_admin
from itemstream.client.offsets import written_ends
from itemstream.client.topics import describe_topic, topic_config
from itemstream.errors import ItemstreamError
from tests.support.waiting import eventually


def limit_requests(admin, client_id, percentage):
    entry = AlterClientQuotasRequest.EntryData(
        entity=[("client-id", client_id)], ops=[("request_percentage", percentage, False)]
    )
    answer = admin._manager.run(admin._manager.send, AlterClientQuotasRequest(entries=[entry]))
    assert not answer.entries[0].error_code


def test_a_throttled_call_waits_its_turn(deployment, caplog):
    where = TopicPartition(deployment.names.input, 0)
    deployment.create_input(1)
    limit_requests(deployment.admin, where.topic, 0.01)

    with new_admin(deployment.settings, client_id=where.topic) as admin:

        def is_throttled():
            assert describe_topic(admin, where.topic).partitions == 1
            return "throttled by broker" in caplog.text

        eventually(is_throttled, "the quota to bite", interval=0)
        assert written_ends(admin, [where]) == {where: 0}
        assert topic_config(admin, where.topic)["cleanup.policy"] == "delete"


def test_a_broker_that_gives_no_topic_ids_is_refused(deployment):
    deployment.create_input(1)
    # The real broker answers in the protocol of that version, which has no ids.
    with (
        new_admin(deployment.settings, api_version=(2, 7)) as admin,
        pytest.raises(ItemstreamError, match=r"gives no id for the topic .* Kafka 2\.8"),
    ):
        describe_topic(admin, deployment.names.input)
