"""How a row is known when it comes again: by a digest of its content, or by its id."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ambiguity.datasets.conversion import converter
from ambiguity.datasets.dataset import Given, Layout, Source, joined

FEW_REPEATS = 0.1  # of the rows; where more have a twin, equal rows may well be different cases
BEYOND_CHANCE = 1e-3  # a p-value
DENSER = 3  # new rows may lie where the old are so many times as dense as usual
SKETCH_WIDTH = 64


class Digester:
    """It gives 64 bits for a row's inputs, texts and probabilities, however those were stored."""

    def __init__(self, layout: Layout) -> None:
        # A category goes by its name, as its index changes with the others. Any new one is 0.
        self._categories = {
            index: np.array([*(zlib.crc32(name.encode()) >> 8 for name in names), 0], np.float32)
            for index, names in zip(
                layout.indices(layout.categories), layout.categories.values(), strict=True
            )
        }

    def __call__(
        self, inputs: np.ndarray, texts: pd.DataFrame | None, given: Given | None
    ) -> np.ndarray:
        values = inputs.reshape(len(inputs), inputs[:1].size)
        if values.dtype != np.uint8 or given:
            with np.errstate(over="ignore"):
                values = np.hstack([values, *_numbers_of(given)], dtype=np.float32)
            for index, names in self._categories.items():
                is_present = ~np.isnan(values[:, index])
                values[is_present, index] = names[values[is_present, index].astype(int)]
            values = np.where(np.isnan(values), np.nan, values + 0)  # one NaN, and no -0.0
        words = [""] * len(values) if texts is None or texts.empty else joined(texts)
        return digests_of(
            row.tobytes() + text.encode(errors="replace")
            for row, text in zip(values, words, strict=True)
        )


def digests_of(contents: Iterable[bytes]) -> np.ndarray:
    """64 bits for each, which are the same on every machine."""
    joined_digests = b"".join(blake2b(each, digest_size=8).digest() for each in contents)
    return np.frombuffer(joined_digests, "<i8")


def _numbers_of(given: Given | None) -> list[np.ndarray]:
    if given is None:
        return []
    probabilities = given.probabilities.mean(axis=1)[:, np.argsort(given.classes)]
    return [probabilities, *([] if given.confidence is None else [given.confidence[:, None]])]


def repeat_share(contents: np.ndarray) -> float:
    """The share of rows that have a twin. As many fresh rows will equal one (Good and Turing)."""
    return float(pd.Series(contents).duplicated(keep=False).mean()) if len(contents) else 0


def equal_beyond_chance(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Which new contents are among the old ones; or none, if fresh rows would be so as often."""
    is_equal = np.isin(new, old)
    if not is_equal.any():
        return is_equal
    by_chance = 1 - (1 - max(repeat_share(old), 1 / len(old))) ** DENSER
    return is_equal & (bdtrc(is_equal.sum() - 1, len(new), by_chance) <= BEYOND_CHANCE)


def occurrences(contents: np.ndarray) -> np.ndarray:
    """For each row, how many before it have its content."""
    order = np.argsort(contents, kind="stable")
    counts = np.empty(len(contents), int)
    counts[order] = np.arange(len(contents)) - np.searchsorted(contents[order], contents[order])
    return counts


@dataclass(frozen=True)
class Fingerprints:
    """What tells whether two data sets of one layout share rows."""

    ids: np.ndarray  # (N,)
    contents: np.ndarray  # (N,) digests
    sketches: np.ndarray  # (N, at most SKETCH_WIDTH) of their numbers
    has_ids: bool  # rather than row numbers

    @classmethod
    def of(cls, source: Source, layout: Layout) -> Self:
        """For a source whose inputs can be read as those of `layout`."""
        digester = Digester(layout)
        contents, sketches = [], []
        for inputs, texts, given in blocks_in(source, layout):
            contents.append(digester(inputs, texts, given))
            flat = inputs.reshape(len(inputs), inputs[:1].size)
            numbers = [flat[:, :: 1 + flat.shape[1] // SKETCH_WIDTH], *_numbers_of(given)]
            sketches.append(np.hstack(numbers, dtype=float))
        ids = source.rows["id"].to_numpy(object)
        return cls(ids, np.concatenate(contents), np.concatenate(sketches), bool(source.id_column))


def blocks_in(
    source: Source, layout: Layout
) -> Iterator[tuple[np.ndarray, pd.DataFrame | None, Given | None]]:
    """Blocks of a source's inputs in another layout, each with its texts and probabilities."""
    convert = converter(source.layout, layout) if layout.has_features else None
    done = 0
    for block in source.blocks():
        rows = np.arange(done, done + len(block))
        texts = (
            source.texts.iloc[rows][layout.texts]
            if layout.texts and source.texts is not None
            else None
        )
        given = source.given.at(rows) if source.given and layout.given_classes else None
        yield convert(block) if convert else block, texts, given
        done += len(block)


def repeated_rows(old: Fingerprints, new: Fingerprints) -> np.ndarray:
    """For each new row, the index of the old one that is the same case, or else -1.

    Ids may start anew in each file, and coarse rows are often equal by chance. So either kind of
    match counts only as far as chance does not explain it.
    """
    by_id = pd.Index(old.ids).get_indexer(new.ids)
    is_matched = by_id >= 0
    if not _resemble(old.sketches, by_id[is_matched], new.sketches[is_matched]):
        by_id[:] = -1

    old_rows = np.setdiff1d(np.arange(len(old.ids)), by_id)
    new_rows = np.flatnonzero(by_id < 0)
    may_be_twins = (old.has_ids and new.has_ids) or repeat_share(old.contents) >= FEW_REPEATS
    if may_be_twins and not equal_beyond_chance(old.contents, new.contents[new_rows]).any():
        return by_id

    def numbered(contents: np.ndarray) -> pd.MultiIndex:  # so that an old row stands for one only
        return pd.MultiIndex.from_arrays([contents, occurrences(contents)])

    found = numbered(old.contents[old_rows]).get_indexer(numbered(new.contents[new_rows]))
    by_id[new_rows[found >= 0]] = old_rows[found[found >= 0]]
    return by_id


def _resemble(old: np.ndarray, partners: np.ndarray, new: np.ndarray) -> bool:
    """Whether new rows lie far nearer to their partners among the old than to other old rows."""
    if not len(new):
        return False
    present = np.nan_to_num(old)
    scale = np.abs(present - np.median(present, axis=0)).mean(axis=0)
    scale[scale == 0] = np.inf

    def distance(rows: np.ndarray) -> float:
        return float((np.abs(present[rows] - np.nan_to_num(new)) / scale).mean())

    strangers = np.random.default_rng(0).integers(len(old), size=(10, len(new)))
    return distance(partners) < np.mean([distance(rows) for rows in strangers]) / 4
