"""The real Apicurio registry, stand-ins for faults and other registries, and Avro to send."""

import contextlib
import io
import json
import re
import threading
from base64 import b64decode, b64encode
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote, unquote

import fastavro
import httpx
from google.protobuf.descriptor_pb2 import FileDescriptorProto

from itemstream.demo.broker_local import free_port
from tests.support.programs import require
from tests.support.protos import Protos
from tests.support.servers import running


def frame(schema_id, body=b""):
    return b"\0" + schema_id.to_bytes(4) + body


def avro_bytes(schema, record):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, schema, record)
    return body.getvalue()


def _entry(schema, kind, references):
    """`references` are (name, subject, version)."""
    return {
        "schema": schema if isinstance(schema, str) else json.dumps(schema),
        "references": [
            {"name": name, "subject": subject, "version": version}
            for name, subject, version in references
        ],
    } | ({"schemaType": kind} if kind else {})


def _context(subject):
    return re.match(r"(:\.[^:]*:)?", subject)[0]


def _version_path(subject, version):
    return f"/subjects/{quote(subject, safe='')}/versions/{version}"


class Registry:
    def __init__(self, url):
        self.url = url

    def register(self, subject, schema, kind=None, references=()):
        """Give the schema's id. `kind` is PROTOBUF or JSON, or None for Avro."""
        reply = httpx.post(
            f"{self.url}/subjects/{quote(subject, safe='')}/versions",
            json=_entry(schema, kind, references),
            timeout=60,
            trust_env=False,
        )
        assert reply.status_code == 200, reply.text
        return reply.json()["id"]

    def avro_writer(self, subject, schema):
        """Register a schema, and give a function from a record to its framed bytes."""
        start, parsed = frame(self.register(subject, schema)), fastavro.parse_schema(schema)
        return lambda record: start + avro_bytes(parsed, record)


@contextlib.contextmanager
def apicurio(folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}/apis/ccompat/v6"

    def answers():
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"{url}/subjects", trust_env=False).is_success

    options = f"-Dquarkus.http.host=127.0.0.1 -Dquarkus.http.port={port}"
    with running([require("apicurio-registry")], folder, answers, options):
        yield Registry(url)


class StandIn(Registry):
    """Answers from `replies`, or passes each request on to a real registry.

    While `fault` is set, it is every reply: a status, or "hang", or "hang up".
    """

    def __init__(self, real=None, tls=None):
        self.replies = {"/subjects": []}
        self.requests = []  # Each one's path and Authorization header.
        self.fault = None
        self._real = real
        self._closing = threading.Event()
        self._last_ids = Counter()  # By context.
        handler = type("Handler", (_Handler,), {"stand_in": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        super().__init__(f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject, schema, kind=None, references=()):
        context, entry = _context(subject), _entry(schema, kind, references)
        self._last_ids[context] += 1
        schema_id = self._last_ids[context]
        self.replies["/subjects"].append(subject)
        version = self.replies["/subjects"].count(subject)
        self.replies[f"/schemas/ids/{context}{schema_id}"] = entry
        self.replies[_version_path(subject, version)] = entry | {"id": schema_id}
        return schema_id

    def answer(self, target):
        path, _, query = target.partition("?")
        if self.fault == "hang":
            self._closing.wait()
        if self.fault:
            return self.fault, {"echo": self.requests[-1]}
        if self._real:
            reply = httpx.get(self._real.url + target, timeout=60, trust_env=False)
            return reply.status_code, reply.json()
        return self.look_up(path, dict(parse_qsl(query)))

    def look_up(self, path, query):
        """Like Apicurio 2, it heeds neither `format` nor `subject`."""
        if path in self.replies:
            return 200, self.replies[path]
        if path.startswith("/schemas/guids/"):  # Apicurio has no such route.
            return 404, {"error_code": 0}
        is_route = path.startswith(("/schemas/", "/subjects/"))
        return 404, {"error_code": 40403 if is_route else 404}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.stand_in.requests.append((self.path, self.headers["Authorization"]))
        status, document = self.stand_in.answer(self.path)
        if isinstance(status, int):
            self.send_response(status)
            self.send_header("Location", f"{self.stand_in.url}/moved")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


class Imitation(StandIn):
    """Answers `?format=serialized` as another registry does, by a reading of its source."""

    def __init__(self):
        super().__init__()
        self._sources = {}  # The text that was registered, by the text that is served.

    def register(self, subject, schema, kind=None, references=()):
        if kind == "PROTOBUF":
            source, schema = schema, self.as_served(schema)
            self._sources[schema] = source
        return super().register(subject, schema, kind, references)

    def as_served(self, text):
        return text

    def answer(self, target):
        status, document = super().answer(target)
        # Older releases heed no format for a subject's version.
        if status == 200 and "/schemas/" in target and "format=serialized" in target:
            return self.serialized(document, document.get("schemaType", "AVRO"))
        return status, document

    def descriptor(self, entry):
        """Registries are less strict than protoc: they pass over options that nothing declares."""
        texts = self._texts("root.proto", entry)
        texts = {name: re.sub(r"\[\(.*?\]", "", text) for name, text in texts.items()}
        return FileDescriptorProto.FromString(b64decode(Protos(texts).base64("root.proto")))

    def _texts(self, name, entry):
        texts = {name: self._sources[entry["schema"]]}
        for one in entry["references"]:
            found = self.replies[_version_path(one["subject"], one["version"])]
            texts |= self._texts(one["name"], found)
        return texts


def _in_base64(entry, descriptor):
    return 200, entry | {"schema": b64encode(descriptor.SerializeToString()).decode()}


class Confluent(Imitation):
    """Has contexts, each with ids of its own, and writes a map as a nested message."""

    refused_kind = None  # The kind of schema for which any `format` is an error.

    def __init__(self):
        super().__init__()
        self.forbidden = set()  # Subjects that the login may not read.
        self._subjects = {}  # By context and id.

    def register(self, subject, schema, kind=None, references=()):
        schema_id = super().register(subject, schema, kind, references)
        self._subjects[_context(subject), schema_id] = subject
        return schema_id

    def as_served(self, text):
        def spelled_out(found):
            key, value, name, number = found.groups()
            entry = f"{name.title().replace('_', '')}Entry"
            fields = f"{key} key = 1;\n{value} value = 2;"
            return (
                f"repeated {entry} {name} = {number};\n"
                f"message {entry} {{\noption map_entry = true;\n\n{fields}\n}}"
            )

        return re.sub(r"map<(\w+), ([\w.]+)> (\w+) = (\d+);", spelled_out, text)

    def serialized(self, entry, kind):
        if kind == self.refused_kind:
            return 500, {"error_code": 500, "message": "Format not supported: serialized"}
        return _in_base64(entry, self.descriptor(entry)) if kind == "PROTOBUF" else (200, entry)

    def look_up(self, path, query):
        context = ""
        if in_url := re.fullmatch("/contexts/:?([^/:]+):?(/.*)", path):
            context, path = f":{in_url[1]}:".replace(":.:", ""), in_url[2]
        if path == "/subjects" and in_url:
            return 200, [one for one in self.replies[path] if _context(one) == context]
        if by_version := re.fullmatch("/subjects/(.+)/versions/(.+)", path):
            subject = unquote(by_version[1])
            path = _version_path(subject if _context(subject) else context + subject, by_version[2])
        if by_id := re.fullmatch(r"/schemas/ids/(\d+)(/versions)?", path):
            schema_id, subject = int(by_id[1]), context + query.get("subject", "")
            if subject in self.forbidden:
                return 403, {"error_code": 40301}
            context = self._context_with(schema_id, subject)
            if by_id[2] and (context, schema_id) in self._subjects:
                return 200, [{"subject": self._subjects[context, schema_id], "version": 1}]
            path = f"/schemas/ids/{context}{schema_id}"
        return super().look_up(path, query)

    def _context_with(self, schema_id, subject):
        """Try the subject in each context, the default one first. Failing that, any subject."""
        for context in sorted({context for context, _ in self._subjects}):
            if self._subjects.get((context, schema_id)) == context + subject:
                return context
        return _context(subject)


class Confluent78(Confluent):
    """Most releases up to 7.8.1."""

    refused_kind = "AVRO"


class Confluent79(Confluent):
    """7.9.0 to 8.1.1."""

    refused_kind = "JSON"


class Apicurio3(Imitation):
    """3.1.1 and later."""

    def serialized(self, entry, kind):
        if kind == "AVRO":
            return 400, {"error_code": 400, "message": "Invalid format"}
        if kind == "JSON":
            return 200, entry
        raw = self.descriptor(entry).SerializeToString()
        return 200, entry | {"schema": raw.decode(errors="replace")}


class Karapace(Imitation):
    """6.2."""

    def serialized(self, entry, kind):
        if kind != "PROTOBUF":
            return 200, entry
        if entry["references"] or "java_multiple_files" in entry["schema"]:
            return 500, {"error_code": 500, "message": "Internal server error"}
        descriptor = self.descriptor(entry)
        for message in descriptor.message_type:  # Without these, `optional` and maps are invalid.
            del message.oneof_decl[:]
            del message.nested_type[:]
        return _in_base64(entry, descriptor)
