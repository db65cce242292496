import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from ambiguity import sample
from ambiguity.checks import InputError
from ambiguity.methods.sampling import added
from tests.methods.sampling.models import Custom, assert_same_distribution, make

# Each gets the model, the inputs, and the dropout that belongs before its last linear layer.
WIRINGS = {
    "plain": lambda m, x, drop: m.b(drop(m.norm(m.drop(m.a(x))))),
    "untraceable": lambda m, x, drop: m.b(drop(m.a(x if x.sum() < 1e9 else -x))),
    "functional": lambda m, x, drop: F.linear(drop(m.a(x)), m.b.weight),
    "more to follow": lambda m, x, drop: (m.b(drop(m.a(x))) / 2 + x[:, :3]).log_softmax(1),
    "last layer twice": lambda m, x, drop: m.b(h := m.a(x)) + m.b(drop(h.relu())),
    "one logit": lambda m, x, drop: m.b(drop(m.a(x)))[:, 0],
}


def wired(wiring, drop=lambda x: x):
    torch.manual_seed(0)
    return Custom(lambda m, x: wiring(m, x, drop)), torch.randn(3, 6)


@torch.no_grad()
def by_hand(wiring, passes):
    model, inputs = wired(wiring, drop=lambda x: F.dropout(x, 0.3))
    logits = torch.stack([model.eval()(inputs) for _ in range(passes)], 1)
    if logits.dim() == 2:
        logits = torch.stack([torch.zeros_like(logits), logits], 2)
    return logits.softmax(2).numpy()


@pytest.mark.parametrize("masks", ["own", "shared"])
@pytest.mark.parametrize("name", WIRINGS)
def test_added_dropout_is_dropout_before_the_last_linear_layer_and_nothing_else(name, masks):
    samples = sample(*wired(WIRINGS[name]), dropout=0.3, passes=500, masks=masks)
    assert_same_distribution(samples, by_hand(WIRINGS[name], 500))


def test_dropout_that_a_model_forces_on_is_switched_off():
    forced = wired(lambda m, x, drop: m.b(F.dropout(m.a(x), 0.9, training=True)))
    plain = wired(lambda m, x, drop: m.b(m.a(x)))
    assert np.array_equal(sample(*forced, dropout=0.3), sample(*plain, dropout=0.3))


def test_the_model_runs_once_and_is_left_as_found():
    model, _ = wired(WIRINGS["untraceable"])
    before = copy.deepcopy(model.state_dict())
    seen = []
    model.a.register_forward_hook(lambda _, __, output: seen.append(len(output)))
    sample(model, torch.randn(50, 6), dropout=0.2)
    assert sum(seen) == 50 + 2  # two rows are the trial
    assert all(module.training for module in model.modules())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_with_shared_masks_a_rows_answer_is_its_own(monkeypatch):
    model, inputs = make("transformer", rows=9)
    together = sample(model, inputs, dropout=0.2, masks="shared")
    alone = sample(model, inputs[4:5], dropout=0.2, masks="shared")
    np.testing.assert_allclose(alone, together[4:5], atol=1e-6)
    monkeypatch.setattr(added, "MOST_BYTES", 1000)  # a few passes at a time
    in_groups = sample(model, inputs, dropout=0.2, masks="shared")
    np.testing.assert_allclose(in_groups, together, atol=1e-6)


def test_the_last_layer_is_found_anew_where_the_rows_decide_how_many_run():
    def wiring(m, x, drop):
        if len(x) > 2:
            x = x + m.a(x)[:, :6]
        return m.b(drop(m.a(x)))

    assert_same_distribution(sample(*wired(wiring), dropout=0.3, passes=500), by_hand(wiring, 500))


def test_an_ending_that_cannot_take_all_passes_at_once_is_slow_but_right():
    def wiring(m, x, drop):
        return x[:, :3].clone().add_(m.b(drop(m.a(x))))

    with pytest.warns(UserWarning, match="whole model runs in each"):
        samples = sample(*wired(wiring), dropout=0.3, passes=300)
    assert_same_distribution(samples, by_hand(wiring, 300))


@pytest.mark.parametrize(
    ("model", "rate", "message"),
    [
        (nn.Linear(6, 3), 1.0, "above 0 and below 1"),
        (nn.Linear(6, 3), 0, "above 0 and below 1"),
        (nn.Tanh(), 0.2, "runs none"),
        (nn.Sequential(nn.Linear(6, 1), nn.Sigmoid()), 0.2, "Remove its sigmoid"),
        (make("activation noise")[0], 0.2, "even in evaluation mode"),
    ],
)
def test_what_added_dropout_cannot_do_is_refused(model, rate, message):
    with pytest.raises(InputError, match=message):
        sample(model, torch.randn(2, 6), dropout=rate)


@pytest.mark.gpu
def test_cuda_adds_the_dropout_that_the_cpu_adds():
    model, inputs = wired(WIRINGS["more to follow"])
    expected = sample(model, inputs, dropout=0.3, masks="shared")
    model.cuda()
    np.testing.assert_allclose(
        sample(model, inputs, dropout=0.3, masks="shared"), expected, atol=1e-4
    )
    own = sample(model, inputs, dropout=0.3, passes=500)
    assert_same_distribution(own, by_hand(WIRINGS["more to follow"], 500))
