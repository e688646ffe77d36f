"""Decompresses a record batch up to a limit. The library takes whatever memory it swells to."""

import gzip
import io
import struct
import zlib

import lz4.frame
import snappy
import zstandard
from kafka.codec import snappy_decode
from kafka.record.default_records import DefaultRecordBatch

_CHUNK_BYTES = 2**17
_DAMAGE = (
    EOFError,
    RuntimeError,  # From lz4.
    gzip.BadGzipFile,
    snappy.UncompressError,
    struct.error,
    zlib.error,
    zstandard.ZstdError,
)


def decompress(codec: int, packed: bytes, most_bytes: int) -> bytes | None:
    """Give None for a body of more than `most_bytes`, and raise ValueError for a damaged one."""
    chunks, size = [], 0
    try:
        with _open(codec, packed) as stream:
            while size <= most_bytes and (chunk := stream.read(_CHUNK_BYTES)):
                chunks.append(chunk)
                size += len(chunk)
    except _DAMAGE as error:
        raise ValueError(f"It cannot be decompressed: {error}") from None
    return b"".join(chunks) if size <= most_bytes else None


def _open(codec: int, packed: bytes) -> io.BufferedIOBase | zstandard.ZstdDecompressionReader:
    match codec:
        case DefaultRecordBatch.CODEC_NONE:
            return io.BytesIO(packed)
        case DefaultRecordBatch.CODEC_GZIP:
            return gzip.GzipFile(fileobj=io.BytesIO(packed))
        case DefaultRecordBatch.CODEC_SNAPPY:  # Its format cannot swell more than 22-fold.
            return io.BytesIO(snappy_decode(packed))
        case DefaultRecordBatch.CODEC_LZ4:
            stream: io.BufferedIOBase = lz4.frame.LZ4FrameFile(io.BytesIO(packed))
            return stream
        case DefaultRecordBatch.CODEC_ZSTD:
            return zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True)
    raise ValueError(f"Its codec, {codec}, is unknown.")
