"""A data set as the search for pitfalls takes it: a table of ranks, and what else is known."""

from dataclasses import replace
from math import prod

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from ambiguity.checks import InputError, no_such
from ambiguity.datasets import times
from ambiguity.datasets.conversion import gaps_in
from ambiguity.datasets.dataset import Dataset
from ambiguity.datasets.specs import SearchSpec
from ambiguity.datasets.splits import group_codes
from ambiguity.datasets.tables.cells import folded
from ambiguity.methods.pitfalls import copies, image_copies
from ambiguity.methods.pitfalls.search import Clues
from ambiguity.methods.pitfalls.stems import Key, stems
from ambiguity.methods.pitfalls.trial import TrialData, linked, merged, sample_rows
from ambiguity.methods.signals import overlaps, readings
from ambiguity.methods.stack.tokens import Vocabulary, count_tokens

MOST_UNNAMED = 256  # values of an image or embedding; more are projected on that many directions
RANKED_VALUES = 1 << 22  # at a time
SKETCH_WIDTH = 48  # of the numbers that stand for a text
BAND = "(band)"
SIGNAL_BANDS = 32  # of the spectrum of each channel
SKETCHED_ROWS = 4000
SKETCHED_TOKENS = 30_000


def has_columns(data: Dataset) -> bool:
    """Whether each input value means something alone, unlike a pixel or an embedding's."""
    return len(data.layout.shape) == 1 and "embedding" not in data.settings


def trial_data(data: Dataset, rows: np.ndarray) -> TrialData:
    layout = data.layout
    width = prod(layout.shape)
    blocks = (block.reshape(len(block), width) for block in data.blocks(rows))
    if width > MOST_UNNAMED and not has_columns(data):
        directions = np.random.default_rng(0).standard_normal((width, MOST_UNNAMED), np.float32)
        blocks = (block @ directions for block in blocks)
    values = np.concatenate(list(blocks))
    names = layout.names if has_columns(data) else list(map(str, range(values.shape[1])))
    columns = {name: index for index, name in enumerate(names) if layout.is_a_column(name)}
    labels = data.labels()[rows]
    ranks = _ranks(values)
    ratios = dict(zip(names, _correlation_ratios(values, labels), strict=True))
    for name in layout.categories:
        codes = values[:, columns[name]]
        ranks[:, columns[name]] = np.where(gaps_in(codes, name, layout), np.nan, codes)

    sketches = {}
    words = []
    for name in layout.texts:
        sketch, own_words = _lsa_features(data.texts[name].iloc[rows].tolist())
        words.append(own_words)
        sketches[name] = [f"({name}) {index}" for index in range(sketch.shape[1])]
        columns |= {each: ranks.shape[1] + index for index, each in enumerate(sketches[name])}
        ranks = np.hstack([ranks, _ranks(sketch)])
    if layout.signal:  # so that a trial sees what the model will, wherever in a window it lies
        spectra = np.vstack([_spectra(block, data) for block in data.blocks(rows)])
        columns |= {f"{BAND} {index}": ranks.shape[1] + index for index in range(spectra.shape[1])}
        ranks = np.hstack([ranks, _ranks(spectra)])
    table = TrialData(ranks, labels, columns, frozenset(layout.categories), sketches, ratios)
    return replace(table, words=sparse.hstack(words, format="csr")) if words else table


def copy_codes(
    data: Dataset, rows: np.ndarray, table: TrialData, images: Dataset | None
) -> np.ndarray:
    """Codes that the true copies among some rows share. `images` are what `data` embeds."""
    pixels = images or data
    if not (pixels.layout.is_image and min(pixels.layout.shape[1:]) >= image_copies.PATCH):
        return copies.of_rows(table.without(data.layout.derived))
    details = np.concatenate([image_copies.thumbnails(block) for block in pixels.blocks(rows)])
    return copies.of_images(details, data.inputs(rows) if images else None)


def with_overlaps(
    codes: np.ndarray, data: Dataset, rows: np.ndarray, is_tested: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The `copy_codes` of some rows, with a signal's overlapping windows as copies too.

    The first codes join a tested row only with the windows that overlap it themselves. The second
    join all windows of a recording.
    """
    if not data.layout.signal:
        return codes, codes
    traces = np.concatenate([data.layout.traces(block) for block in data.blocks(rows)])
    pairs = overlaps.overlapping_pairs(traces)
    across = pairs[:, is_tested[pairs[0]] != is_tested[pairs[1]]]
    within = pairs[:, is_tested[pairs[0]] == is_tested[pairs[1]]]
    direct = linked(across[0], across[1], len(rows))
    return merged(codes, direct), merged(codes, overlaps.recordings(within, data.labels()[rows]))


def named_columns(
    data: Dataset, table: TrialData, unused: pd.DataFrame | None, time: str | None
) -> dict[str, pd.Series]:
    """All rows' values in each column that may name a group or the time.

    Those are the ids, the metadata, the source's `unused` columns, and the discrete features.
    """
    named_by = data.settings.get("id_column")
    others = {named_by: data.rows["id"]} if named_by else {}
    others |= {name.removeprefix("metadata_"): data.rows[name] for name in data.metadata}
    others |= {} if unused is None else dict(unused.reindex(data.rows.index).items())
    features = _discrete_features(data, table, time)
    return others | {name: values for name, values in features.items() if name not in others}


def clues_of(
    data: Dataset, table: TrialData, rows: np.ndarray, named: dict[str, pd.Series], spec: SearchSpec
) -> Clues:
    """About some `rows` of the data set, from its `named_columns`."""
    kept = [name for name in {**table.columns, **named} if folded(name) in map(folded, spec.keep)]
    if data.layout.signal:  # no single step or band of it is a suspect
        kept += [*data.layout.steps, *(name for name in table.columns if name.startswith(BAND))]
    columns = {name: named[name].iloc[rows].reset_index(drop=True).rename(name) for name in named}
    plain = table.without(data.layout.derived).columns if has_columns(data) else {}
    others = {name: values for name, values in columns.items() if name not in plain}

    time = next((name for name in columns if _is(name, spec.time)), None)
    if spec.time and not time:
        raise InputError(no_such("column", spec.time, columns))
    if time:
        dates = {time: times.as_times(columns[time])}
    else:
        may_be_dates = (
            name
            for name in columns
            if name in (*others, *table.categorical) or times.NAME_OF_A_TIME.fullmatch(name)
        )
        as_dates = {name: times.as_dates(columns[name]) for name in may_be_dates}
        dates = {name: found for name, found in as_dates.items() if found is not None}
    counters = {name: times.as_counter(others[name]) for name in others if name not in dates}

    candidates = {Key(name): values for name, values in columns.items()}
    for name, values in others.items():
        if pd.api.types.is_string_dtype(values) and name not in table.sketches:
            candidates |= stems(name, values)
    no_groups = {*dates, *kept, *data.layout.dates}
    return Clues(
        label=data.settings.get("label") or "",
        candidates={key: each for key, each in candidates.items() if key.column not in no_groups},
        dates=dates,
        counters={name: found for name, found in counters.items() if found is not None},
        kept=kept + [name for names in table.sketches.values() for name in names],
        derived=data.layout.derived,
        groups=given_groups(data.rows.iloc[rows]),
        time=time,
        independent=spec.independent,
        has_columns=has_columns(data),
        has_own_order=not data.facts.get("is_a_folder"),
    )


def given_groups(rows: pd.DataFrame) -> np.ndarray | None:
    if rows["group"].isna().all():
        return None
    codes = group_codes(rows)
    return np.arange(len(rows)) if codes is None else codes


def _discrete_features(data: Dataset, table: TrialData, time: str | None) -> dict[str, pd.Series]:
    """The categories and whole numbers, which may name groups, and what may be the time."""
    layout = data.layout
    if not (has_columns(data) and layout.has_features):
        return {}
    rows = np.arange(len(data.rows))
    probes = data.inputs(rows[sample_rows(len(rows))])
    are_whole = (np.nan_to_num(probes) % 1 == 0).all(axis=0)
    no_columns = {*layout.derived, *layout.steps}
    indices = {
        name: index
        for index, name in enumerate(layout.names)
        if name in table.columns
        and name not in no_columns
        and (are_whole[index] or times.NAME_OF_A_TIME.fullmatch(name) or _is(name, time))
    }
    values = np.concatenate([block[:, list(indices.values())] for block in data.blocks(rows)])
    return {name: layout.spelt(name, own) for name, own in zip(indices, values.T, strict=True)}


def _spectra(inputs: np.ndarray, data: Dataset) -> np.ndarray:
    traces = data.layout.traces(inputs)
    assert traces is not None
    return readings.spectrum(readings.filled(traces), SIGNAL_BANDS).reshape(len(inputs), -1)


def _is(name: str, typed: str | None) -> bool:
    return typed is not None and folded(name) == folded(typed)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each column's values as their ranks from 0 to 1, on which no unit or outlier bears."""
    ranks = np.empty(values.shape, np.float32)
    for block in gen_batches(max(1, values.shape[1]), max(1, RANKED_VALUES // len(values))):
        ranks[:, block] = pd.DataFrame(values[:, block]).rank(pct=True)
    return ranks


def _correlation_ratios(values: np.ndarray, labels: np.ndarray) -> list[float]:
    rows = sample_rows(len(values))
    frame = pd.DataFrame(values[rows].clip(-1e100, 1e100, dtype=float))
    between = frame.groupby(labels[rows]).transform("mean").var()
    return (between / frame.var()).fillna(0).tolist()


def _lsa_features(texts: list[str]) -> tuple[np.ndarray, sparse.csr_array]:
    """The texts' latent semantic analysis (N, up to `SKETCH_WIDTH`), and the TF-IDF behind it."""
    counts = count_tokens([texts])
    sample = sample_rows(len(texts), SKETCHED_ROWS)
    words = Vocabulary.fit(counts[sample], SKETCHED_TOKENS)(counts)
    if not (width := min(SKETCH_WIDTH, len(sample), words.shape[1])):
        return np.empty((len(texts), 0)), words
    _, _, axes = randomized_svd(words[sample], width, n_iter=2, random_state=0)
    return words @ axes.T, words
