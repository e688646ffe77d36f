from tests.support.registry import StandIn, frame
from tests.support.service import as_flags


def test_a_schema_that_will_not_load_stops_it_with_a_remedy_that_works(itemstream, deployment):
    deployment.create_input(1)
    with StandIn() as registry:
        deployment.send([frame(registry.register("orders-value", '"nonsense"'), b"\0")] * 2)
        flags = as_flags(deployment.kafka | {"schema_registry_url": registry.url})
        stopped = itemstream("preview", *flags)
        told = itemstream("preview", *flags, "--reject-unknown-schemas")

    assert stopped.status == 1
    assert "The Avro schema 1, which a value names, cannot be loaded" in stopped.err
    assert "set --reject-unknown-schemas" in stopped.err
    assert "2 rejected as undecodable" in told.out
