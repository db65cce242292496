"""The job that embeds a data set. It embeds no image that an earlier run of it has."""

import hashlib
import math
import time
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ambiguity import storage
from ambiguity.checks import InputError, counted
from ambiguity.datasets.dataset import Dataset, Layout, write_dataset
from ambiguity.datasets.images.columns import beside, layout_beside
from ambiguity.datasets.prepare import settle
from ambiguity.datasets.specs import QUICK_BACKBONE, Embedding, EmbedSpec
from ambiguity.methods.networks.devices import resolve
from ambiguity.methods.networks.sentences import SentenceEncoder
from ambiguity.models.embedding import TEXT_ROWS, Embedder, with_vectors
from ambiguity.workflow.runner import place

DIGEST_BYTES = 16
SAME = 1e-4  # the relative distance within which two networks' vectors of one image agree
SAVE_SECONDS = 60
WORTH_SAYING = 10  # seconds
LONG = 600  # seconds, from which on a quicker backbone is named


def embed(spec: EmbedSpec, dataset: Path, weights: Path, out: Path, tables: list[Path]) -> None:
    data = Dataset(dataset)
    device = resolve(place("device"))
    arrays, _ = storage.read_tensors(weights)
    if spec.reads_text:
        _embed_texts(data, spec.embedding, SentenceEncoder(arrays, device), out)
        settle(out, None, spec.settling, tables)
        return
    embedder = Embedder(spec.embedding, arrays, data.layout, device)
    cache = VectorCache(embedder, data.layout, Path(spec.cache))
    if spec.earlier:
        cache.read(Path(place(spec.earlier)).parents[1] / spec.cache)
    vectors = cache.vectors_of(data, spec.embedding.name)
    embedding = asdict(spec.embedding) | {
        "layout": asdict(data.layout),
        "preprocessing": embedder.preprocessing,
    }
    embedded = data.with_inputs([vectors], Layout([vectors.shape[1]], "float32"))
    write_dataset(out, embedded, data.settings | {"embedding": embedding})
    settle(out, None, spec.settling, tables, images=data)
    if data.layout.beside:  # only now, as the user vouches for them and the search need not
        settled = Dataset(out)
        layout = layout_beside(data.layout, settled.rows, vectors.shape[1])
        inputs = beside(vectors, settled.rows, layout)
        write_dataset(out, settled.with_inputs([inputs], layout), settled.settings)


class VectorCache:
    """Images' vectors by the digests of their pixels, in a file that outlasts the job's outputs.

    The file counts only if the network still gives the same vector for one fixed image. That
    covers its weights, its preprocessing and its code alike.
    """

    def __init__(self, embedder: Embedder, images: Layout, file: Path) -> None:
        self._embedder = embedder
        self._file = file
        noise = np.random.default_rng(0).random((1, *images.shape))
        scaled = noise * 255 if images.dtype == "uint8" else noise
        self._probe = embedder.embed(scaled.astype(images.dtype))[0]
        self._known: dict[bytes, np.ndarray] = {}
        self.read(file)

    def read(self, file: Path) -> None:
        if not file.exists():
            return
        arrays, _ = storage.read_tensors(file)
        probe = arrays["probe"]
        is_comparable = probe.shape == self._probe.shape
        if is_comparable and np.linalg.norm(probe - self._probe) <= SAME * np.linalg.norm(probe):
            self._known.update(zip(map(bytes, arrays["digests"]), arrays["vectors"], strict=True))

    def vectors_of(self, data: Dataset, backbone: str) -> np.ndarray:
        """Those (N, D) of all rows. The file then holds these, and no others."""
        digests = [
            hashlib.blake2b(image.tobytes(), digest_size=DIGEST_BYTES).digest()
            for block in data.blocks(np.arange(len(data.rows)))
            for image in block
        ]
        self._known = {each: self._known[each] for each in digests if each in self._known}
        new = {each: row for row, each in enumerate(digests) if each not in self._known}
        rows = np.fromiter(new.values(), int)
        saved = started = time.monotonic()
        title = f"embedding {data.name}"
        with tqdm(desc=title, total=len(rows), unit="image", mininterval=30, delay=30) as bar:
            for start in range(0, len(rows), self._embedder.batch):
                batch = rows[start : start + self._embedder.batch]
                vectors = self._embedder.embed(data.inputs(batch))
                self._known.update(zip([digests[row] for row in batch], vectors, strict=True))
                bar.update(len(batch))
                if not start:  # the first batch is slow, so the second is timed
                    started = time.monotonic()
                elif start == self._embedder.batch:
                    seconds = (time.monotonic() - started) * len(rows) / len(batch)
                    if seconds >= WORTH_SAYING:
                        print(forecast(len(rows), backbone, seconds), flush=True)
                if time.monotonic() - saved > SAVE_SECONDS:  # so that an interruption loses little
                    self._save()
                    saved = time.monotonic()
        self._save()
        return np.stack([self._known[each] for each in digests])

    def _save(self) -> None:
        digests = np.frombuffer(b"".join(self._known), np.uint8).reshape(-1, DIGEST_BYTES)
        vectors = np.stack(list(self._known.values()))
        arrays = {"probe": self._probe, "digests": digests, "vectors": vectors}
        storage.write_tensors(self._file, arrays, {})


def forecast(images: int, backbone: str, seconds: float) -> str:
    minutes = math.ceil(seconds / 60)
    span = counted(minutes, "minute") if minutes < 120 else f"{minutes / 60:.0f} hours"
    words = f"Embedding {counted(images, 'image')} with {backbone} will take about {span}."
    if seconds < LONG or backbone == QUICK_BACKBONE:
        return words
    return (
        f"{words} `--backbone {QUICK_BACKBONE}` is quicker, and as a rule less accurate. If you "
        "interrupt this, the same command goes on from there."
    )


def _embed_texts(data: Dataset, spec: Embedding, encoder: SentenceEncoder, out: Path) -> None:
    if not data.layout.texts:
        raise InputError(f"{data.name} has no column of free text, so it takes no `backbone`.")
    names = [f"(text) {index}" for index in range(encoder.width)]
    layout = replace(
        data.layout,
        shape=[data.layout.shape[0] + encoder.width],
        features=[*(data.layout.features or []), *names],
        embedded=encoder.width,
    )
    blocks = with_vectors(data.blocks(np.arange(len(data.rows))), data.texts, encoder)
    total = math.ceil(len(data.rows) / TEXT_ROWS)
    shown = tqdm(
        blocks, desc=f"encoding {data.name}", total=total, unit="block", mininterval=10, delay=10
    )
    write_dataset(out, data.with_inputs(shown, layout), data.settings | {"encoder": asdict(spec)})
