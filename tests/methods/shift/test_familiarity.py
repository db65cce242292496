import numpy as np
import pytest
from safetensors import numpy as safetensors
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_digits, load_wine

from ambiguity.methods.shift import knn_distance
from ambiguity.methods.shift.columns import most_rows
from ambiguity.methods.shift.familiarity import FAR, Familiarity

NAMES = ["height", "weight", "cost", "debt", "city"]
LAYOUT = {"names": NAMES, "categories": {"city": ["Bern", "Graz", "Linz", "Ulm"]}}
USUAL = {"height": 170, "weight": 70, "cost": 400, "debt": 0, "city": 0}


def people(size, seed=0):
    """Weight follows height, cost has a long tail, debt is mostly 0, and nobody is from Ulm."""
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 10, size)
    weight = height - 100 + rng.normal(0, 2, size)
    debt = rng.uniform(100, 90_000, size) * (rng.random(size) < 0.2)
    return np.column_stack(
        [height, weight, rng.lognormal(6, 0.7, size), debt, rng.integers(3, size=size)]
    )


def visits(patients, each, rng):
    """Age and city belong to the patient, and the other columns vary around the patient's own."""
    groups = np.repeat(np.arange(patients), each)
    own = rng.normal(size=(patients, 3))[groups] + rng.normal(size=(len(groups), 3))
    age = rng.normal(60, 12, patients)[groups]
    city = rng.choice(4, patients, p=[0.5, 0.3, 0.15, 0.05])[groups]
    return np.column_stack([age, own, city]), groups


def flagged(check, inputs):
    return np.mean(check.reasons(inputs) != "")


@pytest.fixture(scope="module")
def check():
    return Familiarity.fit(people(1000), **LAYOUT)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (
            {"weight": 70_000},
            "weight is 70,000; training had {:.3g} to {:.3g}".format(
                *np.quantile(people(1000)[:, 1], [0, 1])
            ),
        ),
        ({"weight": np.inf}, "weight is inf; training had"),
        ({"cost": 0.4}, "cost is 0.4; training had"),
        ({"cost": 0}, "cost is 0; training had"),
        ({"debt": -999}, "debt is -999; training had 0 to "),
        ({"debt": 1.5}, "debt is 1.5; training had no value so small, other than 0"),
        ({"cost": np.nan}, "cost is missing; training always had it"),
        ({"city": 3}, "city is “Ulm”, which training never had"),
        ({"city": 4}, "city is a new value, which training never had"),
        ({"height": 190, "weight": 50}, f"{FAR}, most of all in height and weight"),
    ],
)
def test_the_reason_names_the_column(check, change, reason):
    rows = np.array([list(USUAL.values()), list((USUAL | change).values())], dtype=float)
    usual, changed = check.reasons(rows)
    assert usual == ""
    assert changed.startswith(reason)


def test_a_value_just_beyond_the_training_range_is_familiar(check):
    tallest = people(1000)[:, 0].max()
    assert check.reasons(np.array([[tallest + 3, tallest - 97, 400, 0, 1]])) == ""


def test_a_gap_is_familiar_where_training_had_some():
    inputs = people(1000)
    inputs[::10, 2] = np.nan
    new = people(200, seed=1)
    new[:, 2] = np.nan
    assert flagged(Familiarity.fit(inputs, **LAYOUT), new) < 0.05


def test_a_gap_is_unfamiliar_beside_a_category_that_never_had_one():
    inputs = people(1000)
    inputs[inputs[:, 4] != 1, 2] = np.nan  # only Graz records the cost
    new = np.array([[170, 70, np.nan, 0, 0], [170, 70, np.nan, 0, 1], [170, 70, 400, 0, 1]])
    assert Familiarity.fit(inputs, **LAYOUT).reasons(new).tolist() == [
        "",
        "cost is missing; training always had it where city is “Graz”",
        "",
    ]


def test_gaps_that_are_merely_rarer_beside_a_category_are_familiar():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(1200, 30))
    answers = rng.normal(size=flags.shape)
    answers[rng.random(flags.shape) < np.where(flags, 0.005, 0.5)] = np.nan
    inputs = np.hstack([flags, answers])
    names = [str(index) for index in range(60)]
    categories = {name: ["no", "yes"] for name in names[:30]}
    check = Familiarity.fit(inputs[:200], names=names, categories=categories)
    assert flagged(check, inputs[200:]) < 0.015


def test_a_column_of_ever_new_categories_flags_nothing_and_spoils_no_other():
    rng = np.random.default_rng(0)
    inputs = np.column_stack([rng.integers(2000, size=2000), rng.integers(2, size=2000)])
    layout = {"surname": [str(index) for index in range(2000)], "sex": ["f", "m"]}
    check = Familiarity.fit(inputs[:1000].astype(float), names=list(layout), categories=layout)
    assert flagged(check, inputs[1000:].astype(float)) < 0.015
    assert check.reasons(np.array([[0.0, 2.0]]))[0].startswith("sex is a new value")


@pytest.mark.parametrize("size", [30, 100, 1000])
def test_few_clean_rows_are_flagged(size):
    checks = [Familiarity.fit(people(size, seed), **LAYOUT) for seed in range(10)]
    assert np.mean([flagged(check, people(1000, seed=99)) for check in checks]) < 0.015


@pytest.mark.parametrize("load", [load_wine, load_breast_cancer, load_digits])
def test_few_clean_rows_of_real_tables_are_flagged(load):
    shares = []
    for seed in range(5):
        train, new = np.array_split(np.random.default_rng(seed).permutation(load().data), 2)
        shares.append(flagged(Familiarity.fit(train), new))
    assert np.mean(shares) < 0.015


@pytest.mark.parametrize(("patients", "each"), [(3, 100), (10, 30), (100, 3)])
def test_a_new_patient_is_not_unfamiliar_for_being_new(patients, each):
    rng = np.random.default_rng(0)
    shares = []
    for _ in range(15):
        inputs, groups = visits(patients, each, rng)
        check = Familiarity.fit(inputs, groups=groups, **LAYOUT)
        shares.append(flagged(check, visits(300, 1, rng)[0]))
    assert np.mean(shares) < 0.015


def test_wide_rows_with_scattered_gaps_and_rare_counts_are_familiar():
    rng = np.random.default_rng(0)
    inputs = rng.poisson(rng.exponential(0.05, 300), size=(900, 300)).astype(float)
    inputs[rng.random(inputs.shape) < 0.002] = np.nan
    assert flagged(Familiarity.fit(inputs[:300]), inputs[300:]) < 0.015


def test_unnamed_vectors_are_checked_by_column_unless_that_is_turned_off():
    inputs = np.random.default_rng(0).normal(size=(300, 100))
    row = inputs[:1].copy()
    row[0, 7] = -999
    assert Familiarity.fit(inputs).reasons(row)[0].startswith("feature 7 is -999")
    assert Familiarity.fit(inputs, by_column=False).reasons(row)[0] == FAR


def test_inverted_blank_and_noisy_images_are_unfamiliar():
    digits = (15 * load_digits().images[:, None]).astype(np.uint8)
    train, new = np.array_split(np.random.default_rng(0).permutation(digits), 2)
    check = Familiarity.fit(iter(np.array_split(train, 3)))
    noise = np.random.default_rng(0).integers(256, size=new.shape, dtype=np.uint8)
    assert flagged(check, new) < 0.015
    assert [flagged(check, odd) for odd in (255 - new, 0 * new, noise)] == [1, 1, 1]


def test_large_images_take_no_more_room_than_small_ones():
    images = np.random.default_rng(0).random((30, 1, 200, 150))
    assert len(Familiarity.fit(images).columns) == 32 * 32
    assert most_rows([3, 224, 224]) == most_rows([3, 32, 32])


def test_a_row_s_reason_is_its_own_and_survives_storage(check):
    new = people(1500, seed=1) * np.random.default_rng(0).choice([1, 1, 1, 1.3], size=(1500, 5))
    stored = safetensors.load(safetensors.save(check.to_arrays()))
    again = Familiarity.from_arrays(stored, **LAYOUT)
    reasons = check.reasons(new).tolist()
    assert 0.2 < np.mean([bool(reason) for reason in reasons]) < 0.8
    assert again.reasons(new[::-1])[::-1].tolist() == reasons
    assert [again.reasons(new[[row]])[0] for row in range(50)] == reasons[:50]


@pytest.mark.parametrize(
    "inputs",
    [np.ones((5, 2)), np.ones((200, 2)), np.full((200, 2), np.nan), np.ones((50, 0))],
    ids=["few", "constant", "empty", "no columns"],
)
def test_training_rows_that_show_nothing_are_familiar_themselves(inputs):
    check = Familiarity.from_arrays(Familiarity.fit(inputs).to_arrays())
    assert flagged(check, inputs) == 0
    assert len(check.reasons(inputs[:0])) == 0


def test_the_distance_is_mahalanobis_to_the_third_nearest_row():
    rng = np.random.default_rng(0)
    train, new = np.split(rng.normal(size=(600, 4)) @ rng.normal(size=(4, 4)), [500])
    covariance = np.cov(train.T, bias=True) + knn_distance.LEAST_VARIANCE * np.eye(4)
    expected = np.sort(cdist(new, train, "mahalanobis", VI=np.linalg.inv(covariance)))[:, 2]
    fitted = knn_distance.Neighbours.fit(train, rng)
    assert fitted.distances(new)[:, 0] == pytest.approx(expected)
    assert np.array_equal(fitted.distances(new, near_enough=0.7)[:, 0] > 0.7, expected > 0.7)


def test_one_group_shows_nothing_of_what_is_usual_in_another():
    check = Familiarity.fit(people(200), groups=np.zeros(200), **LAYOUT)
    assert not check.is_made
    assert flagged(check, 2 * people(200)) == 0


def test_of_an_embedding_only_the_direction_counts():
    rng = np.random.default_rng(0)
    usual = np.abs(rng.normal(size=(600, 3)) @ rng.normal(size=(3, 80)))
    check = Familiarity.from_arrays(Familiarity.fit(usual[:400], embedded=True).to_arrays())
    assert check.is_made
    assert flagged(check, 0.1 * usual[400:]) < 0.015
    assert flagged(check, 0.1 * rng.random((50, 80))) == 1


def test_a_fraction_is_no_finding_among_whole_numbers_from_zero():
    counts = np.random.default_rng(0).integers(107, size=(1000, 2)).astype(float)
    assert Familiarity.fit(counts).reasons(np.array([[0.1, 50]])).tolist() == [""]
