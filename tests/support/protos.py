"""Protobuf messages to send, from .proto text by way of protoc."""

import subprocess
import sys
import tempfile
from base64 import b64encode
from importlib.resources import files
from pathlib import Path

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory


class Protos:
    """`texts` are by file name."""

    def __init__(self, texts):
        self._pool = descriptor_pool.DescriptorPool()
        with tempfile.TemporaryDirectory() as folder:
            for name, text in texts.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(text)
            includes = [".", files("grpc_tools") / "_proto", files("grpc_tools").parent]
            command = [sys.executable, "-m", "grpc_tools.protoc", "--include_imports", "-oout"]
            subprocess.run(
                [*command, *(f"-I{p}" for p in includes), *texts], cwd=folder, check=True
            )
            compiled = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "out").read_bytes())
        for file in compiled.file:
            self._pool.Add(file)

    def __getitem__(self, name):
        return message_factory.GetMessageClass(self._pool.FindMessageTypeByName(name))

    def encode(self, name, document):
        return json_format.ParseDict(document, self[name]()).SerializeToString()

    def base64(self, name):
        return b64encode(self._pool.FindFileByName(name).serialized_pb).decode()
