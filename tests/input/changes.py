"""A change to a row, in each form that Debezium's JSON takes."""

import json
from base64 import b64encode
from decimal import Decimal

from itemstream.input.extractor import Extractor
from itemstream.settings.input import InputSettings

INVENTED = {"order_id": 0, "store": "south", "sku": "", "quantity": "0", "at": 0}
DECIMAL = {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal"}
ROW_SCHEMA = {
    "type": "struct",
    "fields": [DECIMAL | {"field": "quantity", "parameters": {"scale": "3"}}],
}
ENVELOPE_SCHEMA = {
    "type": "struct",
    "fields": [ROW_SCHEMA | {"field": f} for f in ("before", "after")],
}


def in_base64(row):
    thousandths = int(Decimal(row["quantity"]) * 1000)
    return row | {"quantity": b64encode(thousandths.to_bytes(2, signed=True)).decode()}


def envelope(op, row, lsn=1):
    before, after = (row | INVENTED, None) if op == "d" else (None, row)
    return {"before": before, "after": after, "source": {"lsn": lsn}, "op": op}


def with_schema(op, row, lsn=1):
    payload = envelope(op, row, lsn)
    rows = {side: in_base64(payload[side]) for side in ("before", "after") if payload[side]}
    return {"schema": ENVELOPE_SCHEMA, "payload": payload | rows}


def flat(op, row, lsn=1):
    return None if op == "d" else row


def flat_with_schema(op, row, lsn=1):
    return {"schema": ROW_SCHEMA, "payload": None if op == "d" else in_base64(row)}


def with_op(op, row, lsn=1):
    """Flattened with add.fields=op, which needs no header to be known as a row."""
    return None if op == "d" else row | {"__op": op}


def rewritten(op, row, lsn=1):
    return (row | INVENTED if op == "d" else row) | {
        "__deleted": str(op == "d").lower(),
        "__op": op,
    }


def extract(values, keys, headers=None, **options):
    values = [one if one == b"" else json.dumps(one).encode() for one in values]
    keys = [None if key is None else json.dumps(key).encode() for key in keys]
    extractor = Extractor(InputSettings(**options))
    return extractor.read([one or None for one in values], keys, [0] * len(keys), headers)
