#!/bin/bash
# A capture of one frame, and a heap at 0x10000 with its function, script, bytecode and code.
set -eu
python3 - <<'END'
import struct

for name, kind, mode in ("interpreted", 0, 3), ("baseline", 11, 1), ("optimized", 13, 1):
    heap = bytearray(2048)

    def put(at: int, *words: int) -> int:
        struct.pack_into(f"<{len(words)}Q", heap, at, *words)
        return 0x10001 + at

    one_byte, shared_map, script_map, scope_map, bytecode_map, code_map = (
        put(0x100 + 16 * i, 0, number << 32) for i, number in enumerate((8, 128, 129, 130, 131, 132)))
    text = put(0x180, one_byte, 8 << 32, int.from_bytes(b"/a\nb\r\nc\n", "little"))
    positions = put(0x1A0, one_byte, 6 << 32, 0x04_02_04_02_04_02)
    script = put(0x1C0, script_map, text, text, 0, 0, 0, 0, 0, 7 << 32)
    scope = put(0x220, scope_map, 3 << 44, 0, 0, text, 0, 0, 8 << 32)
    bytecode = put(0x280, bytecode_map, 4 << 32, 0, 0, positions, 0, 0, 0x08080808)
    shared = put(0x2C0, shared_map, bytecode, scope, 0, script, 0, 1 << 32)
    inlinings = put(0x300, one_byte, 16 << 32, 4, 0xFFFFFFFF)
    data = put(0x340, one_byte, 3 << 32, 0, shared, inlinings)
    put(0x3C0, code_map, 0, bytecode if kind == 11 else data, positions, 0, 0x200, kind)
    put(0, mode, 0, 0, 0, 0x100F0, 0x10501, 0x10480, shared, 7 << 32 | 1, 56 << 32 | 56)
    put(0xD0, bytecode)
    with open(name, "wb") as seed:
        seed.write(heap)

# Maglev's code with a check and a call, its safepoint, and two exits in an inlined function.
code = bytes(10) + b"\x0f\x85" + struct.pack("<i", 32)
exits = b"".join(struct.pack("<BBIBBI", 17 << 2 | 3, step, 5, 18 << 2 | 3, 0, 0) for step in (48, 4))
safepoints = struct.pack("<4I4B", 0, 1, 1 | 1 << 4 | 1 << 7, 0, 30, 2, 53, 0)
with open("maglev", "wb") as seed:
    seed.write((bytes([len(exits), 1]) + code[2:]).ljust(64, b"\0") + safepoints.ljust(128, b"\0") + exits[::-1])
END
