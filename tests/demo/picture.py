"""A real PNG, drawn here so that the repository needs no binary file."""

import struct
import zlib

PAPER, INK = b"\xf7\xf8\xf9", b"\x1d\x7a\xfc"
BAR, GAP, HEIGHT = 36, 12, 160


def _chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def bar_chart(values):
    tops = [HEIGHT - (HEIGHT - GAP) * value // max(values) for value in values]
    lines = (
        b"\0" + PAPER * GAP + b"".join((INK if y >= top else PAPER) * BAR + PAPER * GAP for top in tops)
        for y in range(HEIGHT)
    )
    header = struct.pack(">IIBBBBB", GAP + len(values) * (BAR + GAP), HEIGHT, 8, 2, 0, 0, 0)
    chunks = (_chunk(b"IHDR", header), _chunk(b"IDAT", zlib.compress(b"".join(lines))), _chunk(b"IEND", b""))
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)
