#!/bin/bash
# The files of the committed session as they are, and the sections of each of its epochs unwrapped.
set -eu
python3 - "$SOURCE/tests/data/format-2/samples/current" "$1" <<'END'
import ctypes, ctypes.util, io, pathlib, sys

zstd = ctypes.CDLL(ctypes.util.find_library("zstd"))
session, corpus = map(pathlib.Path, sys.argv[1:])


def varint(file):
    byte = file.read(1)[0]
    return byte if byte < 0x80 else byte - 0x80 + (varint(file) << 7)


def unwrap(data):
    file = io.BytesIO(data[16:])
    while file.tell() < len(data) - 16:
        kind, size, plain_size, _, _ = (varint(file) for _ in range(5))
        payload = file.read(8 + size)[8:]
        if plain_size:
            plain = ctypes.create_string_buffer(plain_size)
            zstd.ZSTD_decompress(plain, ctypes.c_size_t(plain_size), payload, ctypes.c_size_t(size))
            payload = plain.raw
        yield bytes([kind % 256]) + len(payload).to_bytes(2, "little") + payload


(corpus / "journal").write_bytes((session / "journal").read_bytes())
for index in session.glob("*/index"):
    files = [index] + sorted(path for path in index.parent.iterdir() if path != index)
    (corpus / f"index-{index.parent.name}").write_bytes(index.read_bytes())
    sections = (section for path in files for section in unwrap(path.read_bytes()))
    (corpus / index.parent.name).write_bytes(b"".join(sections))
END
