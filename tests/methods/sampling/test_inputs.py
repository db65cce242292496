from collections import UserDict

import numpy as np
import pytest
import torch
from torch import nn
from torch.utils.data import (
    BatchSampler,
    DataLoader,
    DistributedSampler,
    IterableDataset,
    RandomSampler,
    SequentialSampler,
    StackDataset,
    TensorDataset,
)

from ambiguity import sample
from ambiguity.checks import InputError
from tests.methods.sampling.models import assert_same_distribution, make, plain_loop


class Reader(nn.Module):
    """The mean of the unmasked tokens' embeddings, classified. Token 0 is padding."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embed = nn.Embedding(20, 8, padding_idx=0)
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(8, 3))

    def forward(self, ids, attention_mask=None):
        mask = torch.ones_like(ids) if attention_mask is None else attention_mask
        return self.head((self.embed(ids) * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))


class Joined(nn.Module):
    """A `Reader` of one array (N, 2, L): the ids and the mask."""

    def __init__(self):
        super().__init__()
        self.reader = Reader()

    def forward(self, both):
        return self.reader(both[:, 0], both[:, 1])


class Stream(IterableDataset):
    def __iter__(self):
        return zip(IDS, MASK, strict=True)


MASK = (torch.arange(5) < 1 + torch.arange(70)[:, None] % 5).long()
IDS = torch.randint(1, 20, (70, 5), generator=torch.Generator().manual_seed(0)) * MASK
LABELS = torch.arange(70) % 3
NAMED = {"attention_mask": MASK, "ids": IDS}
ROWS = TensorDataset(IDS, MASK)
IN_BATCHES = BatchSampler(SequentialSampler(ROWS), 9, drop_last=False)
FORMS = {
    "dict": NAMED,
    "dict with labels": NAMED | {"labels": LABELS, "label": ["text"] * 70},
    "mapping of lists": UserDict({name: values.tolist() for name, values in NAMED.items()}),
    "tuple": (IDS.numpy(), MASK.bool()),
    "data set with labels": TensorDataset(IDS, MASK, LABELS),
    "data set of dicts": StackDataset(**NAMED, label=LABELS),
    "data set of dicts and labels": StackDataset(StackDataset(**NAMED), LABELS),
    "loader": DataLoader(TensorDataset(IDS, MASK), batch_size=9),
    "stream": Stream(),
    "batch sampler": DataLoader(ROWS, batch_sampler=IN_BATCHES),
    "batch sampler as sampler": DataLoader(ROWS, batch_size=None, sampler=IN_BATCHES),
    "ready batches": DataLoader([ROWS[:50], ROWS[50:]], batch_size=None),
    "listed batches": DataLoader(ROWS, batch_sampler=list(IN_BATCHES)),
    "range": DataLoader(ROWS, batch_size=9, sampler=range(70)),
    "list": DataLoader(ROWS, batch_size=9, sampler=list(range(70))),
    "one replica": DataLoader(ROWS, 9, sampler=DistributedSampler(ROWS, 1, 0, shuffle=False)),
    "nothing to drop": DataLoader(ROWS, batch_size=7, drop_last=True),
    "no workers to mix": DataLoader(ROWS, batch_size=9, in_order=False),
}


@pytest.mark.parametrize("masks", ["own", "shared"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_inputs_gives_the_samples_of_one_array(form, masks):
    expected = sample(Joined(), torch.stack([IDS, MASK], 1), passes=3, masks=masks)
    state = torch.get_rng_state()
    samples = sample(Reader(), FORMS[form], passes=3, masks=masks)
    assert np.array_equal(samples, expected)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("batch_size", [None, 4])
def test_batches_may_each_be_padded_to_their_own_length(batch_size):
    def trimmed(rows):
        ids, mask = torch.utils.data.default_collate(rows)
        return ids[:, mask.any(0)], mask[:, mask.any(0)]

    loader = DataLoader(TensorDataset(IDS, MASK), batch_size=3, collate_fn=trimmed)
    options = {"passes": 3, "masks": "shared", "batch_size": batch_size}
    np.testing.assert_allclose(
        sample(Reader(), loader, **options), sample(Reader(), NAMED, **options), atol=1e-6
    )


def test_for_a_model_of_one_parameter_a_tuple_is_rows_and_a_batch_loses_its_labels():
    model, inputs = make("residual", rows=2)
    expected = sample(model, inputs)
    assert np.array_equal(sample(model, tuple(inputs.numpy())), expected)
    assert np.array_equal(sample(model, StackDataset(inputs, ["ill", "well"])), expected)


@pytest.mark.parametrize("masks", ["own", "shared"])
@pytest.mark.parametrize("end", [nn.Identity(), nn.Flatten(0)])
def test_one_logit_is_the_log_odds_of_the_second_class(end, masks):
    torch.manual_seed(0)
    one = nn.Sequential(nn.Dropout(), nn.Linear(6, 1), end)
    two = nn.Sequential(one[:2], nn.ConstantPad1d((1, 0), 0))
    inputs = torch.randn(2, 6)
    samples = sample(one, inputs, passes=300, masks=masks)
    assert samples.shape == (2, 300, 2)
    assert_same_distribution(samples, plain_loop(two, inputs, 300))


def test_a_sigmoid_within_the_model_is_no_fault():
    model = nn.Sequential(nn.Linear(6, 1), nn.Sigmoid(), nn.Dropout(), nn.Linear(1, 1))
    assert sample(model, np.ones((2, 6)), passes=9).shape == (2, 9, 2)


def test_padding_without_its_mask_is_a_warning_wherever_it_first_appears():
    full = IDS[MASK.all(1)]
    sample(Reader(), full, passes=2)
    with pytest.warns(UserWarning, match="padded with the token 0") as caught:
        sample(Reader(), torch.cat([full, IDS]), passes=2, batch_size=4)
    assert len(caught) == 1


@pytest.mark.parametrize("options", [{}, {"masks": "shared"}, {"dropout": 0.2}])
def test_no_layer_gets_more_rows_than_the_batch_size(options):
    model, inputs = make("residual", rows=30)
    seen = []
    for layer in (model.a, model.b):
        layer.register_forward_hook(lambda _, __, output: seen.append(len(output)))
    assert sample(model, inputs, passes=5, batch_size=7, **options).shape == (30, 5, 3)
    assert max(seen) <= 7


def test_progress_counts_the_rows_only_when_asked(capsys):
    sample(Reader(), FORMS["loader"], passes=2)
    assert not capsys.readouterr().err
    sample(Reader(), FORMS["loader"], passes=2, progress=True)
    assert "70/70" in capsys.readouterr().err


class Backwards(SequentialSampler):
    def __iter__(self):
        return reversed(range(len(self)))


@pytest.mark.filterwarnings("ignore:This DataLoader will create")  # on a machine with one core
@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (ROWS, {"sampler": DistributedSampler(ROWS, 1, 0)}, "DistributedSampler is not known"),
        (ROWS, {"sampler": DistributedSampler(ROWS, 3, 1, shuffle=False)}, "DistributedSampler"),
        (ROWS, {"batch_sampler": BatchSampler(RandomSampler(ROWS), 9, False)}, "RandomSampler"),
        (
            ROWS,
            {"batch_size": None, "sampler": BatchSampler(RandomSampler(ROWS), 9, False)},
            "RandomSampler",
        ),
        (ROWS, {"sampler": Backwards(ROWS)}, "Backwards"),
        (ROWS, {"sampler": [0, 2, 1]}, "list is not known"),
        (ROWS, {"batch_sampler": [[2, 3], [0, 1]]}, "list is not known"),
        (ROWS, {"num_workers": 2, "in_order": False}, "in_order=True"),
        (Stream(), {"num_workers": 2}, "num_workers=0"),
        (ROWS, {"batch_size": 8, "drop_last": True}, "drop_last=False"),
        (ROWS, {"batch_sampler": BatchSampler(range(70), 8, True)}, "drop_last=False"),
        (Stream(), {"batch_size": 8, "drop_last": True}, "drop_last=False"),
    ],
)
def test_a_loader_that_may_mix_or_lose_rows_is_refused(rows, options, message):
    with pytest.raises(InputError, match=message):
        sample(Reader(), DataLoader(rows, **options), passes=2)


def test_rising_indices_choose_rows():
    loader = DataLoader(ROWS, batch_size=4, sampler=np.arange(5, 70, 3))
    expected = sample(Reader(), ROWS[5::3], passes=2)
    assert np.array_equal(sample(Reader(), loader, passes=2), expected)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"ids": IDS, "atention_mask": MASK}, "Did you mean 'attention_mask'"),
        ({"attention_mask": MASK}, "needs: ids"),
        ({"ids": IDS, "attention_mask": MASK[:3]}, "equally many rows, got 3 in"),
        ({"ids": [[1, 2], [3]]}, r"inputs\['ids'\] must be a rectangular"),
        ({"ids": ["a", "b"]}, r"inputs\['ids'\] must hold real numbers"),
        ((IDS + 20, MASK), "index out of range"),
        (TensorDataset(IDS, MASK, MASK, LABELS), "4 parts"),
        (TensorDataset(IDS[:0]), "at least one row"),
        (DataLoader(TensorDataset(IDS, MASK), shuffle=True), "shuffle=False"),
    ],
)
def test_inputs_that_do_not_fit_are_explained(inputs, message):
    with pytest.raises(InputError, match=message):
        sample(Reader(), inputs)
