"""TIFF files in layouts that OpenCV and Pillow do not write."""

import struct
import zlib

import numpy as np

SUBFILE, PHOTOMETRIC, ORIENTATION, COLOUR_MAP, EXTRA, NO_DATA = 254, 262, 274, 320, 338, 42113


def tiff(pixels, tags=(), *, more=(), planar=False, tile=None, order="<", big=False):
    """`pixels` are (H, W) or (H, W, bands). `more` holds the pixels and tags of later pages."""
    word = "Q" if big else "I"
    width = struct.calcsize(word)
    version = struct.pack(order + "HHH", 43, 8, 0) if big else struct.pack(order + "H", 42)
    data = bytearray((b"II" if order == "<" else b"MM") + version + bytes(width))
    link = len(data) - width

    def append(content):
        data.extend(bytes(len(data) % 2) + content)
        return len(data) - len(content)

    for page, page_tags in [(pixels, tags), *more]:
        page = np.atleast_3d(page).astype(page.dtype.newbyteorder(order))
        rows, columns, bands = page.shape
        blocks = [
            zlib.compress(block.tobytes())
            for plane in (np.split(page, bands, 2) if planar else [page])
            for block in _blocks(plane, tile)
        ]
        starts, sizes = [append(block) for block in blocks], [len(block) for block in blocks]
        entries = {256: columns, 257: rows, 258: [8 * page.itemsize] * bands, 259: 8, 277: bands}
        entries |= {PHOTOMETRIC: 2 if bands in (3, 4) else 1, 284: 1 + planar}
        entries |= {339: ["_uif".index(page.dtype.kind)] * bands}
        entries |= {322: tile, 323: tile, 324: starts, 325: sizes} if tile else {}
        entries |= {} if tile else {273: starts, 278: 16, 279: sizes}
        entries |= dict(page_tags)
        table = struct.pack(order + ("Q" if big else "H"), len(entries))
        for tag, value in sorted(entries.items()):
            if isinstance(value, str):
                kind, values = 2, np.frombuffer(value.encode() + b"\0", "u1")
            else:
                kind = 4 if tag in (SUBFILE, 256, 257, 273, 279, 324, 325, 330) else 3
                values = np.array(value, order + ("u4" if kind == 4 else "u2"), ndmin=1)
            content = values.tobytes()
            if len(content) > width:
                content = struct.pack(order + word, append(content))
            table += struct.pack(f"{order}HH{word}{width}s", tag, kind, len(values), content)
        struct.pack_into(order + word, data, link, append(table + bytes(width)))
        link = len(data) - width
    return bytes(data)


def _blocks(plane, tile):
    if not tile:
        return [plane[top : top + 16] for top in range(0, len(plane), 16)]
    rows, columns = plane.shape[:2]
    padded = np.pad(plane, [(0, tile), (0, tile), (0, 0)])
    corners = [(top, left) for top in range(0, rows, tile) for left in range(0, columns, tile)]
    return [padded[top : top + tile, left : left + tile] for top, left in corners]
