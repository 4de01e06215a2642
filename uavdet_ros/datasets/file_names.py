"""Finding the files that labels mean, by names that another tool or machine wrote."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from urllib.parse import unquote

from uavdet_ros.errors import UavdetError
from uavdet_ros.media.image_files import is_hidden

SPLITS = {
    "val": ("val", "valid", "validation"),
    "train": ("train", "training"),
    "test": ("test", "testing"),
}
# Label Studio puts eight hexadecimal digits before the name of each file that it stores.
_UPLOAD_PREFIX = re.compile(r"(?:^|(?<=/))[0-9a-f]{8}(?:-|__)(?=[^/]+$)")


def names_split(name: str, split: str | None = None) -> bool:
    """Whether a word of the name means this split, or else any split."""
    words = set(re.findall("[a-z]+", name.lower()))
    if split is None:
        return any(words.intersection(each) for each in SPLITS.values())
    same = next((each for each in SPLITS.values() if split.lower() in each), (split.lower(),))
    return name == split or bool(words.intersection(same))


def child(folder: Path, name: str) -> Path:
    """`folder / name`, in the letter case that it has there."""
    if (folder / name).exists() or not folder.is_dir():
        return folder / name
    found = [path for path in folder.glob("*") if _folded(path.name) == _folded(name)]
    return _only(found, folder / name) or folder / name


def _folded(name: str) -> str:
    """Windows ignores letter case, and macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def _spellings(name: str) -> list[str]:
    plain = _folded(unquote(name))
    return list(dict.fromkeys([_folded(name), plain, _UPLOAD_PREFIX.sub("", plain)]))


def _only(found: Sequence[Path], written: object) -> Path | None:
    """The one file that all of these are, if there is any."""
    others = [p for p in found if p != found[0] and not (p.exists() and p.samefile(found[0]))]
    if others:
        raise UavdetError(
            f"{written} is ambiguous: it may mean {found[0]} or {others[0]}; rename or move one"
        )
    return found[0] if found else None


def pair(
    images: Iterable[Path], labels: Iterable[Path], key: Callable[[Path], str] = lambda p: p.stem
) -> tuple[dict[Path, Path], list[Path]]:
    """Each image's label file, where it has one, and the label files that have no image."""
    exact, folded = defaultdict(list), defaultdict(list)
    for image in images:
        exact[key(image)].append(image)
        folded[_folded(key(image))].append(image)
    pairs: dict[Path, Path] = {}
    lonely = []
    for file in labels:
        loose = (folded[name] for name in _spellings(key(file)) if name in folded)
        if meant := _only(exact.get(key(file)) or next(loose, []), file):
            _only([pairs.setdefault(meant, file), file], f"the label file of {meant}")
        else:
            lonely.append(file)
    return pairs, lonely


class Finder:
    """Finds a written path below some folders, by the longest end of it that is there.

    So either separator will do, and a drive, a server's address or an export's `data/` is dropped.
    """

    def __init__(self, *folders: Path) -> None:
        self._folders = [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
        self._listings: dict[Path, dict[str, list[Path]]] = {}
        self._written: dict[Path, str] = {}

    def find(self, written: str) -> Path | None:
        parts = path_parts(written)
        if written.startswith("/") and Path(written).exists():
            return Path(written)
        for start in range(len(parts)):
            found = [path for root in self._folders for path in self._below(root, parts[start:])]
            if meant := _only(found, repr(written)):
                first = self._written.setdefault(meant, written)
                if _folded("/".join(path_parts(first))) != _folded("/".join(parts)):
                    raise UavdetError(
                        f"{first!r} and {written!r} are ambiguous: both end as {meant} does; "
                        "put each file where its path says"
                    )
                return meant
        return None

    def _below(self, folder: Path, parts: Sequence[str]) -> list[Path]:
        if (exact := folder.joinpath(*parts)).exists():
            return [exact]
        places = [folder]
        for part in parts:
            places = [path for place in places for path in self._named(place, part)]
        return places

    def _named(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._listings:
            self._listings[folder] = defaultdict(list)
            for path in sorted(folder.glob("*")):
                self._listings[folder][_folded(path.name)].append(path)
        listing = self._listings[folder]
        return next((listing[each] for each in _spellings(name) if each in listing), [])


def path_parts(written: str) -> list[str]:
    # Label Studio serves a local file as /data/local-files/?d=PATH.
    parts = re.split(r"[\\/]|%5C|%2F|\?d=", written.strip().strip('"'))
    return [part for part in parts if part not in ("", ".")]


def image_finder(file: Path, names: Sequence[str], subset: str = "") -> Finder:
    """A file of a whole set's labels does not say where the images are; try the usual places."""
    here = file.absolute().parent
    subsets = [subset] if subset else [re.split("[_-]", file.stem)[-1], file.stem.partition("_")[2]]
    roots = (here, here.parent)
    images = [child(root, "images") for root in roots]
    own = [name for name in (*subsets, file.stem) if name]
    choices = [
        [child(root, name)] for name in own for root in (*roots, *images) if root.is_dir()
    ] + [[root, inner, root / "data"] for root, inner in zip(roots, images, strict=True)]
    for folders in choices:
        if any(map(Finder(*folders).find, names[:20])):
            return Finder(*folders)
    top = images[here.name.lower() == "annotations"]
    nested = [
        path
        for path in sorted(top.rglob("*"))
        if path.is_dir()
        and not any(is_hidden(part) or names_split(part) for part in path.relative_to(top).parts)
    ]
    if any(map(Finder(*nested).find, names[:20])):
        return Finder(*nested)
    raise UavdetError(f"found none of the images of {file}; put them in {top}")
