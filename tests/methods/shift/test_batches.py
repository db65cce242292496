import numpy as np
import pytest
from safetensors import numpy as safetensors
from scipy.special import expit
from scipy.stats import ks_2samp

from ambiguity.methods.shift.batches import Reference, ShiftVerdict

CITIES = [f"city {index}" for index in range(20)]
LAYOUT = {
    "names": ["weight", "dose", "city"],
    "categories": {"city": CITIES},
    "classes": ["well", "ill"],
}


def rows(size, rng):
    columns = [rng.normal(70, 10, size), rng.poisson(1, size) / 10, rng.integers(20, size=size)]
    return np.column_stack(columns)


def outputs(inputs):
    ill = expit(np.nan_to_num(inputs[:, 0] - 75) / 5)
    return np.column_stack([1 - ill, ill])


def nights(count, rng, each=100):
    groups = np.repeat(np.arange(count), each)
    inputs = rows(len(groups), rng)
    inputs[:, 0] += rng.normal(0, 5, count)[groups]
    return inputs, groups


def compare(reference, inputs, groups=None):
    return reference.compare(inputs, outputs(inputs), groups=groups)


@pytest.fixture(scope="module")
def reference():
    rng = np.random.default_rng(0)
    return Reference.fit(rows(2000, rng), outputs(rows(1000, rng)), **LAYOUT)


@pytest.mark.parametrize("size", [1, 10, 100, 1000, 20_000])
@pytest.mark.parametrize("broken", [0, 0.05])
def test_clean_files_and_those_with_a_few_broken_rows_are_not_shifted(size, broken):
    rng = np.random.default_rng(size)
    for old in [30, 300, 3000] * 3:
        reference = Reference.fit(rows(old, rng), outputs(rows(old // 3, rng)), **LAYOUT)
        new = rows(size, rng)
        new[: int(broken * size)] = [-999, np.nan, 20]
        assert not compare(reference, new).shifted


def test_a_small_file_is_neither_shifted_nor_alike(reference):
    new = rows(500, np.random.default_rng(1))
    verdicts = [compare(reference, new[:size]).verdict for size in (0, 5, 500)]
    assert verdicts == [ShiftVerdict.TOO_FEW, ShiftVerdict.TOO_FEW, ShiftVerdict.ALIKE]


def test_a_significant_but_small_difference_is_no_shift(reference):
    new = rows(50_000, np.random.default_rng(1)) + np.array([2, 0, 0])
    assert compare(reference, new).verdict is ShiftVerdict.ALIKE


def test_a_difference_is_as_large_as_kolmogorov_and_smirnov_s():
    rng = np.random.default_rng(1)
    old = rows(2000, rng)
    new = rows(500, rng) + np.array([8, 0, 0])
    found = compare(Reference.fit(old, np.empty((0, 2)), **LAYOUT), new)
    (difference,) = found.differences
    exact = ks_2samp(old[:, 0], new[:, 0]).statistic
    assert exact - 0.035 < difference.size <= exact


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        (0, lambda old: 1000 * old, "in 0% of the new rows and 100% of the old (median "),
        (1, lambda old: np.nan, "dose is missing in 100% of the new rows and 0% of the old"),
        (2, lambda old: 3, "city is “city 3” in 100% of the new rows and "),
        (2, lambda old: 20, "city is a rare or new value in 100% of the new rows"),
        (2, lambda old: old // 2, "of the old; over all its values, "),
    ],
)
def test_the_column_that_differs_is_named_first(reference, column, change, words):
    new = rows(500, np.random.default_rng(1))
    new[:, column] = change(new[:, column])
    found = compare(reference, new)
    is_covered = "over all its values" in words or "city 3" in words  # of a column among three
    assert found.verdict is (ShiftVerdict.CHANGED if is_covered else ShiftVerdict.SHIFTED)
    assert found.differences[0].column == LAYOUT["names"][column]
    assert words in found.differences[0].words


def test_values_that_were_stored_less_precisely_are_alike(reference):
    new = rows(2000, np.random.default_rng(1)).astype(np.float32)
    assert compare(reference, new).verdict is ShiftVerdict.ALIKE


def test_without_features_the_outputs_are_compared():
    rng = np.random.default_rng(0)
    reference = Reference.fit(None, outputs(rows(1000, rng)), classes=["well", "ill"])
    new = outputs(rows(1000, rng))
    assert reference.compare(None, new).verdict is ShiftVerdict.ALIKE
    (difference,) = reference.compare(None, new[:, ::-1]).differences
    assert difference.column == "the predicted class"


@pytest.mark.parametrize("known", [True, False], ids=["groups given", "groups not given"])
def test_a_new_night_is_no_shift_for_being_new(known):
    rng = np.random.default_rng(0)
    old, groups = nights(30, rng)
    grouped = Reference.fit(old, outputs(old), groups=groups, held_out_groups=groups, **LAYOUT)
    ungrouped = Reference.fit(old, outputs(old), **LAYOUT)
    new = [nights(1, rng) for _ in range(50)]
    assert not any(
        compare(grouped, night, ids if known else None).differences for night, ids in new
    )
    assert sum(bool(compare(ungrouped, night).differences) for night, _ in new) > 5
    many, ids = nights(20, rng)
    assert compare(grouped, many * [2, 1, 1], ids if known else None).shifted


def test_darker_images_are_shifted_in_brightness():
    images = np.random.default_rng(0).integers(100, 200, size=(400, 1, 40, 40), dtype=np.uint8)
    alike = np.full((200, 2), 0.5)
    reference = Reference.fit(iter(np.split(images[:200], 4)), alike, classes=["a", "b"])
    assert reference.compare(images[200:], alike).verdict is ShiftVerdict.ALIKE
    (difference,) = reference.compare(images[200:] - 50, alike).differences
    assert difference.column == "the brightness"


def test_negatives_are_shifted_although_old_images_are_as_bright():
    rng = np.random.default_rng(0)
    tints = rng.normal([128, 128, 112], 30, size=(2000, 3))
    images = (tints[:, :, None, None] + rng.normal(0, 20, (2000, 3, 8, 8))).clip(0, 255)
    alike = np.full((1000, 2), 0.5)
    reference = Reference.fit(images[:1000], alike, classes=["a", "b"])
    assert reference.compare(images[1000:], alike).verdict is ShiftVerdict.ALIKE
    assert reference.compare(255 - images[1000:], alike).verdict is ShiftVerdict.SHIFTED


def test_storage_and_the_order_of_rows_change_nothing(reference):
    new = rows(300, np.random.default_rng(1)) * [1.2, 1, 1]
    stored = safetensors.load(safetensors.save(reference.to_arrays()))
    assert compare(Reference.from_arrays(stored, **LAYOUT), new[::-1]) == compare(reference, new)


def test_another_unit_is_a_shift_even_within_the_old_range_and_a_subpopulation_is_none():
    rng = np.random.default_rng(0)
    old, new = rng.lognormal(size=(2, 2000, 4))
    reference = Reference.fit(old, np.empty((0, 2)), classes=["a", "b"])
    assert compare(reference, new * [2.2, 1, 1, 1]).verdict is ShiftVerdict.SHIFTED
    assert compare(reference, new[new[:, 0] > 1.5]).verdict is ShiftVerdict.CHANGED
