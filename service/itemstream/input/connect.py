"""Kafka Connect's JSON: the wrapper that holds a schema, decimals in base64, and dates."""

from base64 import b64decode
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

_DECIMAL = "org.apache.kafka.connect.data.Decimal"
_SCALED_DECIMAL = "io.debezium.data.VariableScaleDecimal"
_DATES = "org.apache.kafka.connect.data.Date", "io.debezium.time.Date"
_MOST_DAYS = 100_000


def is_wrapped(document: Any) -> bool:
    return type(document) is dict and document.keys() == {"schema", "payload"}


def payload_of(wrapper: dict[str, Any], time_field: object = None) -> Any:
    """Give the payload, with the decimals that its schema declares decoded in place.

    So is a date in `time_field`. Others stay numbers, as they are in a key without a schema.
    """
    with suppress(LookupError, TypeError, AttributeError):  # The schema is none of Connect's.
        wrapper["payload"] = _decoded(wrapper["payload"], wrapper["schema"], time_field)
    return wrapper["payload"]


def scaled_decimal(value: Any) -> Any:
    """Decode Debezium's {"scale": 1, "value": "Dw=="}, and give anything else as it is."""
    if type(value) is dict and value.keys() == {"scale", "value"}:
        return _decimal(value["value"], value["scale"], value)
    return value


def as_date(days: Any) -> Any:
    """Read a count of days since 1970, which would pass for seconds. Give all else as it is."""
    is_day = type(days) is int and 0 <= days < _MOST_DAYS
    return date(1970, 1, 1) + timedelta(days) if is_day else days


def _decoded(value: Any, schema: dict[str, Any], time_field: object) -> Any:
    if (name := schema.get("name")) == _DECIMAL:
        return _decimal(value, schema["parameters"]["scale"], value)
    if name == _SCALED_DECIMAL:
        return scaled_decimal(value)
    if name in _DATES and schema.get("field", "") == time_field:
        return as_date(value)
    if type(value) is list:
        return [_decoded(member, schema["items"], time_field) for member in value]
    if type(value) is dict:
        for field in schema.get("fields", ()):
            key = field["field"]
            if (
                field["type"] in ("bytes", "struct", "array") or key == time_field
            ) and key in value:
                value[key] = _decoded(value[key], field, time_field)
    return value


def _decimal(text: Any, scale: Any, otherwise: Any) -> Any:
    try:
        return Decimal(
            f"{int.from_bytes(b64decode(text, validate=True), signed=True)}e{-int(scale)}"
        )
    except (ValueError, TypeError, ArithmeticError):
        return otherwise
