"""Loads a Protobuf schema and its imports, whether they come as descriptors or as .proto text."""

import re
import subprocess
import sys
import tempfile
from base64 import b64decode
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import google.type  # noqa: F401  # If these two are missing, it must show as a missing extra.
import grpc_tools  # noqa: F401
from google.protobuf import descriptor_pb2, descriptor_pool

from itemstream.input.decoding.registry import SchemaUnavailableError

_COMPILE_SECONDS = 20
_ROOT = "itemstream-root.proto"
_BASE64 = re.compile(r"[A-Za-z0-9+/=\s]+")
# Comments and other strings match too, with no name, so that an import within them is passed over.
_IMPORT = re.compile(
    r"""\bimport\s*(?:public|weak)?\s*["']([^"']+)["']"""
    r"""|//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?""",
    re.DOTALL,
)
# Confluent writes a map as a message with this option, which protoc refuses in text. So an empty
# message marks its place, and the option is set once the text is compiled.
_MAP_ENTRY = re.compile(r"\boption\s+map_entry\s*=\s*true\s*;")
_MAP_MARK = "ItemstreamMapMark"
_IN_LIBRARY = re.compile(r"(google/(?:protobuf|type|api|rpc)/\w+)\.proto")
# Registries have these built in, like Google's, so no schema lists them among its references.
_CONFLUENT = {
    "confluent/type/decimal.proto": """syntax = "proto3"; package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }""",
    "confluent/types/decimal.proto": """syntax = "proto3";
        import public "confluent/type/decimal.proto";""",
    "confluent/type/variant.proto": """syntax = "proto3"; package confluent.type;
        message Variant { bytes metadata = 1; bytes value = 2; }""",
    "confluent/meta.proto": """syntax = "proto3"; package confluent;
        import "google/protobuf/descriptor.proto";
        message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3;
            repeated Rule rules = 4; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }""",
}


def load(text: str, references: Mapping[str, str]) -> Any:
    """Give the schema's FileDescriptor, in a pool of its own: its versions share their names."""
    loader = _Loader({**_CONFLUENT, **references, _ROOT: text})
    loader.add(_ROOT)
    return loader.pool.FindFileByName(_ROOT)


class _Loader:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.pool = descriptor_pool.DescriptorPool()
        self._texts = texts
        self._seen: set[str] = set()
        self._loaded = descriptor_pb2.FileDescriptorSet()

    def add(self, name: str) -> None:
        if name in self._seen:
            return
        self._seen.add(name)
        text = self._texts.get(name)
        if serialized := _from_library(name):
            file = descriptor_pb2.FileDescriptorProto.FromString(serialized)
        elif text is None:
            if name.startswith(("confluent/", "google/")):
                raise ValueError(
                    f"it imports {name!r:.200}, which is not among its references, and which this "
                    "version of itemstream does not have built in"
                )
            return  # Whatever needs it says that it is missing.
        elif _BASE64.fullmatch(text):
            file = descriptor_pb2.FileDescriptorProto.FromString(b64decode(text))
        else:
            for imported in filter(None, _IMPORT.findall(text)):
                self.add(imported)
            file = self._compile(name, _MAP_ENTRY.sub(f"message {_MAP_MARK} {{}}", text))
            _restore_maps(file.message_type)
        for imported in file.dependency:
            self.add(imported)
        file.name = name
        self.pool.AddSerializedFile(file.SerializeToString())
        self._loaded.file.append(file)

    def _compile(self, name: str, text: str) -> Any:
        """Imports are handed over as descriptors, so no name from a registry becomes a path."""
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "-I.", "itemstream-text.proto"]
        try:
            with tempfile.TemporaryDirectory(prefix="itemstream-") as folder:
                Path(folder, command[-1]).write_text(text, encoding="utf-8")
                Path(folder, "in").write_bytes(self._loaded.SerializeToString())
                done = subprocess.run(
                    [*command, "--descriptor_set_in=in", "--descriptor_set_out=out"],
                    cwd=folder,
                    capture_output=True,
                    timeout=_COMPILE_SECONDS,
                )
                said = done.stderr.decode(errors="replace")
                if fault := re.search(rf"^{command[-1]}:(?!.*warning:)(.*)", said, re.MULTILINE):
                    place = "line" if name == _ROOT else f"{name!r:.200}, line"
                    raise ValueError(f"{place} {fault[1]}")
                compiled = Path(folder, "out").read_bytes()
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SchemaUnavailableError(
                f"A Protobuf schema came as text, and protoc could not be run on it ({error}). "
                "Check that the folder for temporary files (TMPDIR) can be written."
            ) from None
        return descriptor_pb2.FileDescriptorSet.FromString(compiled).file[0]


def _restore_maps(messages: Iterable[Any]) -> None:
    for message in messages:
        if [nested.name for nested in message.nested_type] == [_MAP_MARK]:
            del message.nested_type[:]
            message.options.map_entry = True
        _restore_maps(message.nested_type)


def _from_library(name: str) -> bytes | None:
    if known := _IN_LIBRARY.fullmatch(name):
        with suppress(ImportError):
            module = import_module(known[1].replace("/", ".") + "_pb2")
            return bytes(module.DESCRIPTOR.serialized_pb)
    return None
