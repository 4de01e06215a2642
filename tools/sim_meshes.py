"""Makes assets/meshes from Sweet Home 3D's furniture libraries.

    sudo apt install sweethome3d-furniture
    ./run python tools/sim_meshes.py /usr/share/sweethome3d/furniture

Each model becomes one mesh, Z up, X forward and in metres, with one texture.
"""

import re
import sys
from pathlib import Path
from zipfile import Path as ZipPath

import cv2
import numpy as np

from uavdet_ros.simulation.scenery.catalogue import ATLAS_PX, MODELS, SWATCH_PX, folder

LIBRARIES = {"scopia": "Scopia.sh3f", "reallusion": "Reallusion.sh3f"}
TILE_PX = 128
GLASS = (0.10, 0.13, 0.16)
CREASE_COS = 0.75


def catalogue_size_m(library, model_path):
    text = (library / "PluginFurnitureCatalog.properties").read_text("latin1")
    number = re.search(rf"^model#(\d+)=/{model_path}", text, re.M)[1]
    sides = ("depth", "width", "height")
    return np.array([float(re.search(rf"^{s}#{number}=(.*)", text, re.M)[1]) / 100 for s in sides])


def read_obj(text):
    """Return each triangle's corners, texture coordinates and material."""
    points, uvs, faces, materials, material = [], [(0.0, 0.0)], [], [], ""
    for key, *words in filter(None, map(str.split, text.replace("\\\n", "").splitlines())):
        if key == "v":
            points.append([float(word) for word in words[:3]])
        elif key == "vt":
            uvs.append([float(word) for word in words[:2]])
        elif key == "usemtl":
            material = words[0]
        elif key == "f":
            corners = [[int(index or 0) for index in f"{w}/".split("/")[:2]] for w in words]
            for second in range(1, len(corners) - 1):
                faces.append([corners[0], *corners[second : second + 2]])
                materials.append(material)
    faces = np.array(faces)
    return np.array(points)[faces[..., 0] - 1], np.array(uvs)[faces[..., 1]], np.array(materials)


def read_mtl(text):
    found = {}
    for key, *words in filter(None, map(str.split, text.splitlines())):
        if key == "newmtl":
            current = found[words[0]] = {}
        elif found:
            current[key] = words
    return found


def make_atlas(source, materials, uv, paint):
    """Put textures in tiles and plain colours in a row of swatches, the paint's first."""
    described = read_mtl((source / f"{source.name}.mtl").read_text("latin1"))
    atlas = np.full((ATLAS_PX, ATLAS_PX, 3), 128, np.uint8)
    tiles, pixels = {}, np.zeros_like(uv)
    for swatch, name in enumerate(dict.fromkeys([paint, *materials])):
        faces, entry = materials == name, described.get(name, {})
        is_glass = "glass" in name or "cristal" in name
        if "map_Kd" in entry and name != paint and not is_glass:
            file = entry["map_Kd"][-1]
            row, column = divmod(tiles.setdefault(file, len(tiles)), ATLAS_PX // TILE_PX)
            x, y = column * TILE_PX, (row + 1) * TILE_PX
            image = cv2.imdecode(np.frombuffer((source / file).read_bytes(), np.uint8), 1)
            tile = cv2.resize(image, (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA)
            atlas[y : y + TILE_PX, x : x + TILE_PX] = tile
            wrapped = uv[faces] - np.floor(uv[faces].mean(axis=1, keepdims=True))
            inside = ((0, 1) + wrapped * (1, -1)).clip(0.01, 0.99)
            pixels[faces] = (x, y) + inside * TILE_PX
        else:
            rgb = np.array(GLASS if is_glass else entry.get("Kd", GLASS), float)
            atlas[:SWATCH_PX, swatch * SWATCH_PX :][:, :SWATCH_PX] = rgb[::-1].clip(0.08, 0.9) * 255
            pixels[faces] = ((swatch + 0.5) * SWATCH_PX, SWATCH_PX / 2)
    return atlas, (0, 1) + pixels / ATLAS_PX * (1, -1)


def decimate(triangles, cell_m):
    """Merge the corners in each cell of a grid. Returns points, faces and which faces remain."""
    corners = triangles.reshape(-1, 3)
    _, cell, counts = np.unique(
        np.round(corners / cell_m), axis=0, return_inverse=True, return_counts=True
    )
    points = np.stack([np.bincount(cell.ravel(), axis) / counts for axis in corners.T], axis=1)
    faces = cell.reshape(-1, 3)
    _, kept = np.unique(np.sort(faces), axis=0, return_index=True)
    kept = kept[(faces[kept] != np.roll(faces[kept], 1, axis=1)).all(axis=1)]
    return points, faces[kept], kept


def smooth_normals(points, faces):
    """Average the faces around each corner, except across creases."""
    a, b, c = points[faces].transpose(1, 0, 2)
    weighted = np.cross(b - a, c - a) + np.array((0, 0, 1e-12))
    unit = weighted / np.linalg.norm(weighted, axis=1, keepdims=True)
    normals = np.zeros((*faces.shape, 3))
    for point in np.unique(faces):
        around, corner = np.nonzero(faces == point)
        normals[around, corner] = (unit[around] @ unit[around].T > CREASE_COS) @ weighted[around]
    return normals / np.linalg.norm(normals, axis=2, keepdims=True)


def convert(libraries, model):
    library = ZipPath(libraries / LIBRARIES[model.library])
    source = library / model.library / model.name
    triangles, uv, materials = read_obj((source / f"{model.name}.obj").read_text("latin1"))
    triangles = triangles[..., [2, 0, 1]]
    low, high = triangles.min(axis=(0, 1)), triangles.max(axis=(0, 1))
    size_m = catalogue_size_m(library, f"{model.library}/{model.name}/")
    triangles = ((triangles - low) / (high - low) - (0.5, 0.5, 0)) * size_m
    atlas, uv = make_atlas(source, materials, uv, model.paint)
    # A vehicle's lamps and seams lie just above its panels, and a coarse grid would sink them.
    points, faces, kept = decimate(triangles, 0.03 if model.paint else 0.06)
    np.savez_compressed(
        folder() / f"{model.name}.npz",
        points=points.astype(np.float16),
        faces=faces.astype(np.uint16),
        normals=smooth_normals(points, faces).astype(np.float16),
        uv=uv[kept].astype(np.float16),
    )
    cv2.imwrite(str(folder() / f"{model.name}.jpg"), atlas, [cv2.IMWRITE_JPEG_QUALITY, 90])
    print(f"{model.name}: {len(triangles)} triangles to {len(faces)}")


if __name__ == "__main__":
    for each in MODELS.values():
        convert(Path(sys.argv[1]), each)
