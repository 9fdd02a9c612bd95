"""Which of setup's files in the checkout are copied into each workspace, and not mounted under it."""

import posixpath
from collections import Counter
from collections.abc import Collection, Mapping

from patchgate_runner.core.change import folders_of

_LARGE_FOLDER_BYTES = 2**20


def to_copy(sizes: Mapping[str, int], made: Collection[str]) -> list[str]:
    """All but the large folders that setup made, since a file among the committed ones must replace them.

    `sizes` has every file and folder of setup's result. A folder that is listed stands for all in it.
    """
    totals = Counter[str]()
    for path, size in sizes.items():
        totals.update(dict.fromkeys(folders_of(path), size))
    large = {path for path in made if totals[path] > _LARGE_FOLDER_BYTES}
    above = {
        "",
        *(folder for path in large if large.isdisjoint(folders_of(path)) for folder in folders_of(path)),
    }
    return [
        path for path in sizes if posixpath.dirname(path) in above and not (path in large or path in above)
    ]
