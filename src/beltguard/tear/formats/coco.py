"""COCO labels: one JSON file for each part of the data."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import list_files, read_text
from beltguard.core.parts import in_test_part, is_test_name
from beltguard.tear.formats import Labelled, Labels, closest
from beltguard.vision.images import IMAGE_SUFFIXES

MAX_MB = 500


def is_coco(file: Path) -> bool:
    """Whether a JSON file begins or ends like COCO's, without parsing what may be something else and large."""
    with file.open("rb") as stream:
        ends = stream.read(2**16)
        stream.seek(max(0, file.stat().st_size - 2**16))
        return re.search(rb'"(category_id|file_name)"\s*:', ends + stream.read()) is not None


def read(files: Sequence[Path], root: Path, encoding: str | None) -> Labels:
    """Read COCO files that lie in or under `root`."""
    labels = Labels("COCO")
    for file in files:
        named_test = len(files) > 1 and any(map(is_test_name, re.split(r"[\W_]", file.stem)))
        try:
            content = json.loads(read_text(file, MAX_MB, encoding))
            _add(labels, content, file, root, named_test or in_test_part(file, root))
        except json.JSONDecodeError as error:
            labels.faults.append(Problem(f"is not valid JSON: {error.msg}.", str(file), error.lineno))
        except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
            wanted = "`images` (id, file_name), `annotations` (image_id, category_id, bbox) and `categories` (id, name)"
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            labels.faults.append(Problem(f"is not a COCO file ({cause}). It needs {wanted}.", str(file)))
        except DataError as error:
            labels.faults += error.problems
    return labels


def _add(labels: Labels, content: Any, file: Path, root: Path, held_out: bool) -> None:
    names = {str(category["id"]): str(category["name"]) for category in content["categories"]}
    for category in content["categories"]:
        if category["name"] is None or not str(category["name"]).strip():
            raise DataError(Problem(f"category {category['id']} has no name. Name every category.", str(file)))
    labels.classes += names.values()
    boxes: dict[str, list[tuple[str, list[float]]]] = {str(image["id"]): [] for image in content["images"]}
    if len(boxes) < len(content["images"]):
        labels.faults.append(Problem("gives one id to several images, so their boxes cannot be told apart.", str(file)))
    for at, annotation in enumerate(content["annotations"], 1):
        which = f"annotation {annotation.get('id', at)}"
        image, category, xyxy = str(annotation["image_id"]), str(annotation["category_id"]), _corners(annotation)
        if image not in boxes:
            labels.notes.append(Problem(f"{which} is for image {image}, which is not listed.", str(file)))
        elif category not in names:
            labels.faults.append(Problem(f"{which} has category {category}, which is not listed.", str(file)))
        elif xyxy is None:
            labels.faults.append(Problem(f"{which} needs a bbox of four numbers, or a polygon.", str(file)))
        else:
            boxes[image].append((names[category], xyxy))

    nearby: dict[str, list[Path]] | None = None
    for image in content["images"]:
        wanted = file.parent / str(image["file_name"]).replace("\\", "/")
        path: Path | None = wanted
        if not wanted.is_file():
            nearby = _pictures_by_name(file, root) if nearby is None else nearby
            hint = file.parent.joinpath(*re.split(r"[\W_]", file.stem), *wanted.parts[-3:])
            path = closest(nearby.get(wanted.name.casefold(), []), hint)
        if path is None:
            labels.notes.append(Problem(f"lists {image['file_name']}, which was not found. It is left out.", str(file)))
            continue
        own = boxes[str(image["id"])]
        size = (float(image["width"]), float(image["height"])) if image.get("width") and image.get("height") else None
        labels.pictures.append(
            Labelled(path, held_out, [name for name, _ in own], [xyxy for _, xyxy in own], True, size, str(file))
        )


def _corners(annotation: dict[str, Any]) -> list[float] | None:
    try:
        if annotation.get("bbox"):
            x, y, width, height = map(float, annotation["bbox"])
            corners = [x, y, x + width, y + height]
        else:
            points = [float(value) for polygon in annotation["segmentation"] for value in polygon]
            corners = [min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])]
    except (KeyError, TypeError, ValueError):
        return None
    return corners if all(map(math.isfinite, corners)) else None


def _pictures_by_name(file: Path, root: Path) -> dict[str, list[Path]]:
    """The pictures that a file may mean. Those of an `annotations` folder lie beside that folder."""
    above = root == file.parent and root.name.casefold() in ("annotations", "labels")
    found = defaultdict(list)
    for picture in list_files(root.parent if above else root, IMAGE_SUFFIXES):
        found[picture.name.casefold()].append(picture)
    return found
