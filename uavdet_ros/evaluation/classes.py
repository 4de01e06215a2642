"""Making the truth's classes and the detector's correspond, by name."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from uavdet_ros.datasets.labelled import EVERY_CLASS, LabelledImage, LabelledSet
from uavdet_ros.errors import UavdetError
from uavdet_ros.perception.class_kinds import VISDRONE_PEOPLE, VISDRONE_VEHICLES
from uavdet_ros.perception.detections import Detections

_LEFT_OUT = -2


@dataclass(frozen=True)
class ClassRules:
    rename: Mapping[str, str] = field(default_factory=dict)  # applied to both sides
    only: tuple[str, ...] = ()  # names after renaming; empty: all

    @classmethod
    def parse(cls, rename: Iterable[str], only: Iterable[str]) -> "ClassRules":
        """From what users type: `old=new` pairs and names, each list split at commas too."""
        pairs = [item.partition("=") for item in _items(rename)]
        for old, equals, new in pairs:
            if not (old.strip() and new.strip()):
                raise UavdetError(f"cannot rename {old + equals + new!r}; write OLD=NEW")
        return cls({old.strip(): new.strip() for old, _, new in pairs}, tuple(_items(only)))


# Simulated flights are scored in these two groups.
_GROUPS = {"vehicles": VISDRONE_VEHICLES, "people": VISDRONE_PEOPLE}
GROUPED = ClassRules(
    {name: group for group, names in _GROUPS.items() for name in names}, tuple(_GROUPS)
)


def _items(texts: Iterable[str]) -> list[str]:
    return [item.strip() for text in texts for item in text.split(",") if item.strip()]


class ClassMap:
    """One list, `names`: the truth's classes in their places, then the detector's others."""

    def __init__(
        self,
        truth: LabelledSet | None,
        detector_names: Sequence[str],
        rules: ClassRules,
        lists_every_class: bool = True,
    ) -> None:
        truth_names = truth.class_names if truth else ()
        # One spelling for each name, whatever its case, unless one list has it in two.
        twins = {
            name
            for names in (truth_names, detector_names)
            for name, count in Counter(name.casefold() for name in set(names)).items()
            if count > 1
        }

        def key(name: str) -> str:
            return name if name.casefold() in twins else name.casefold()

        rename = {key(old): new for old, new in rules.rename.items()}
        spellings: dict[str, str] = {}

        def renamed(name: str) -> str:
            new = rename.get(key(name), name)
            return spellings.setdefault(key(new), new)

        true, found = [*map(renamed, truth_names)], [*map(renamed, detector_names)]
        self.names = (*true, *dict.fromkeys(name for name in found if name not in true))
        for asked, known in (
            (rules.rename, (*truth_names, *detector_names)),
            (rules.only, self.names),
        ):
            unknown = [name for name in asked if key(name) not in map(key, known)]
            if lists_every_class and unknown:
                listed = ", ".join(dict.fromkeys(known))
                raise UavdetError(f"there is no class {unknown[0]!r}; choose from {listed}")

        def places(names: list[str]) -> list[int]:
            wanted = set(map(key, rules.only or self.names))
            return [self.names.index(name) if key(name) in wanted else _LEFT_OUT for name in names]

        # The last place serves EVERY_CLASS, which is -1.
        self._true = np.array([*places(true), EVERY_CLASS], np.int32)
        self._found = np.array(places(found), np.int32)
        if truth:
            used = {int(index) for image in truth.images for index in self._true[image.classes]}
            labelled = [self.names[index] for index in sorted(used - {_LEFT_OUT})]
            _check_correspondence(labelled, found, lists_every_class)

    def truth(self, image: LabelledImage) -> LabelledImage:
        classes, ignored = self._true[image.classes], self._true[image.ignored_classes]
        kept, regions = classes != _LEFT_OUT, ignored != _LEFT_OUT
        return replace(
            image,
            xyxy=image.xyxy[kept],
            classes=classes[kept],
            ignored_xyxy=image.ignored_xyxy[regions],
            ignored_classes=ignored[regions],
        )

    def detections(self, found: Detections) -> Detections:
        found = Detections(found.xyxy, found.scores, self._found[found.classes])
        return found[found.classes != _LEFT_OUT] if _LEFT_OUT in self._found else found


def _check_correspondence(labelled: list[str], found: list[str], lists_every_class: bool) -> None:
    """A class that the detector cannot name would score 0, and say nothing about the detector."""
    lacking = [name for name in labelled if name not in found]
    # Where only the classes that turned up are known, a rare one may simply have been missed.
    if lacking and (lists_every_class or (found and lacking == labelled)):
        raise UavdetError(
            f"the class lists do not correspond: the truth has {', '.join(lacking)}, which the "
            f"detector ({', '.join(dict.fromkeys(found))}) lacks; pair names with the option "
            "rename OLD=NEW, or score only some with the option classes"
        )
