"""Pascal VOC labels: an XML file for each picture."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from defusedxml import ElementTree

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import check_size, list_files, read_text
from beltguard.core.parts import in_test_part
from beltguard.tear.formats import MAX_LABEL_MB, Labelled, Labels, closest
from beltguard.vision.images import IMAGE_SUFFIXES


def read(files: Sequence[Path], root: Path, encoding: str | None) -> Labels:
    """Read the XML files under `root`. ImageSets/Main/val.txt and test.txt, or folders so named, are held out."""
    labels = Labels("Pascal VOC")
    pictures = [one for one in list_files(root, IMAGE_SUFFIXES) if not one.parent.name.startswith("Segmentation")]
    by_stem = defaultdict(list)
    for picture in pictures:
        by_stem[picture.stem.casefold()].append(picture)
    held = _listed(root, ("val", "test"), encoding) - _listed(root, ("train",), encoding)
    found: dict[Path, Labelled] = {}
    for file in files:
        try:
            check_size(file, MAX_LABEL_MB)
            tree = ElementTree.fromstring(read_text(file, MAX_LABEL_MB, encoding) if encoding else file.read_bytes())
            if tree.tag != "annotation":
                continue
            objects = [_object(one) for one in tree.findall("object")]
            width, height = (float(tree.findtext(f"size/{side}") or 0) for side in ("width", "height"))
        except DataError as error:
            labels.faults += error.problems
            continue
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            labels.faults.append(Problem(f"is not a valid Pascal VOC file: {error}.", str(file)))
            continue
        stated = Path((tree.findtext("filename") or "").replace("\\", "/")).stem
        path = closest(by_stem.get(file.stem.casefold()) or by_stem.get(stated.casefold(), []), file)
        if path is None or path in found:
            labels.notes.append(Problem("labels no picture of its own. Give it its picture's name.", str(file)))
            continue
        names, size = [name for name, _ in objects], (width, height) if width and height else None
        held_out = path.stem in held or in_test_part(path, root)
        found[path] = Labelled(path, held_out, names, [xyxy for _, xyxy in objects], True, size, str(file))
    labels.classes = sorted({name for one in found.values() for name in one.names or ()})
    labels.pictures = [found.get(one) or Labelled(one, one.stem in held or in_test_part(one, root)) for one in pictures]
    return labels


def _object(element: Any) -> tuple[str, list[float]]:
    name = (element.findtext("name") or "").strip()
    cells = [element.findtext(f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")]
    if not name or not all(cells):
        raise ValueError("each object needs a name and a bndbox with xmin, ymin, xmax and ymax")
    x1, y1, x2, y2 = corners = [float(cell.replace(",", ".")) for cell in cells]
    if not all(map(math.isfinite, corners)):
        raise ValueError("a corner is not a finite number")
    return name, [min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)]


def _listed(root: Path, parts: Sequence[str], encoding: str | None) -> set[str]:
    files = [file for part in parts for file in root.glob(f"**/ImageSets/Main/{part}.txt")]
    return {row.strip() for file in files for row in read_text(file, MAX_LABEL_MB, encoding).splitlines()}
