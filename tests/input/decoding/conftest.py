import pytest

from itemstream.input.decoding import schemas
from itemstream.input.decoding.decoder import Decoder
from itemstream.input.rejections import RefusedError
from itemstream.settings.registry import RegistrySettings
from tests.support.registry import StandIn


@pytest.fixture
def stand_in(monkeypatch, request):
    """A test may choose its class, by an indirect parameter."""
    monkeypatch.setattr(schemas, "SETTLE_SECONDS", 0)
    with getattr(request, "param", StandIn)() as stand_in:
        yield stand_in


@pytest.fixture
def decoder(stand_in):
    return Decoder(RegistrySettings(schema_registry_url=stand_in.url), "orders")


@pytest.fixture
def refusal(decoder):
    """Gives "reason: message" for a value that must be refused."""

    def refusal(value, decoder=decoder):
        with pytest.raises(RefusedError) as refused:
            decoder.value(value)
        return f"{refused.value.reason}: {refused.value}"

    return refusal
