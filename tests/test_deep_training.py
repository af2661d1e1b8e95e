"""The training loop, with every plan."""

import copy

import numpy as np
import pytest
import torch
from samples import few_labels, shifted_blobs, task_with

import acclimate
from acclimate.methods.deep import checkpoints, collapse, fitting, loop
from acclimate.methods.deep.batches import SOURCE, Items, Loader
from acclimate.methods.deep.stores import Store
from acclimate.methods.table import METHODS
from acclimate.runtime.settings import Runtime
from acclimate.storage.cache import cache_folder, cached_files

DEEP = [name for name, entry in METHODS.items() if entry.family == "deep"]
Xs, ys, Xt, yt = shifted_blobs()
WARM_UP, DISCRIMINATOR = {"encoder", "classifier"}, {"discriminator"}
# The modules that each update changes, in the order of their first use.
CHANGES = dict.fromkeys(["deep-source-only", "dan", "wmmd", "deep-coral", "mcc", "dsne"], (WARM_UP,)) | {
    "dann": [WARM_UP | DISCRIMINATOR],
    "cdan": [WARM_UP | DISCRIMINATOR],
    "mcd": [WARM_UP, {"classifier"}, {"encoder"}],
    "swd": [WARM_UP, {"classifier"}, {"encoder"}],
    "shot": [WARM_UP, {"target_encoder"}],
    "adda": [WARM_UP, DISCRIMINATOR, {"target_encoder"}],
    "two-stream": [WARM_UP, DISCRIMINATOR, WARM_UP | {"target_encoder"}],
    "hand": [WARM_UP, {"decoder"}, DISCRIMINATOR, {"target_encoder"}, {"target_encoder", "decoder"}, {"critic"}],
}


def inputs(name):
    return acclimate.stack(Xs, ys, Xt, few_labels(yt) if name == "dsne" else None)


def with_checkpoints(stacked):
    return task_with(stacked, runtime=Runtime(cache=True))


def digest(name, **params):
    return acclimate.make_method(name, **params).fit(*inputs(name)).stored().digest()


@pytest.mark.parametrize("name", DEEP)
def test_each_update_changes_only_its_own_modules(name, monkeypatch):
    plans, changes, train, apply_update = [], {}, fitting.train, loop.apply_update

    def watched(update, *rest):
        before = copy.deepcopy(plans[0].state_dict())
        result = apply_update(update, *rest)
        changed = {key.split(".")[0] for key, value in plans[0].state_dict().items() if not value.equal(before[key])}
        changes.setdefault(id(update), set()).update(changed)
        return result

    monkeypatch.setattr(fitting, "train", lambda plan, *rest: plans.append(plan) or train(plan, *rest))
    monkeypatch.setattr(loop, "apply_update", watched)
    acclimate.make_method(name, steps=25).fit(*inputs(name))
    assert list(changes.values()) == list(CHANGES[name])


@pytest.mark.parametrize("name", DEEP)
def test_shuffling_the_scoring_labels_changes_no_weight(name):
    labels = few_labels(yt) if name == "dsne" else None
    first, second = (
        acclimate.adapt((Xs, ys), (Xt, truth), method=name, labels=labels)
        for truth in (yt, np.random.default_rng(0).permutation(yt))
    )
    assert first.model.stored.digest() == second.model.stored.digest()
    assert first.summary["accuracy"] > 0.9 > 0.6 > second.summary["accuracy"]


@pytest.mark.parametrize("name", DEEP)
@pytest.mark.parametrize("stop_at", [16, 30])  # the end of the warm-up, and the middle of the adaptation
def test_a_resumed_run_equals_an_unbroken_one(name, stop_at, interrupt_training):
    method = acclimate.make_method(name, steps=40)
    with interrupt_training(stop_at) as steps:
        method.fit_task(with_checkpoints(inputs(name)))
    resumed = method.fit_task(with_checkpoints(inputs(name))).stored().digest()
    assert len(steps) == 40 + 8 * (name == "hand") and not cached_files()
    assert resumed == digest(name, steps=40)


def test_a_checkpoint_serves_only_its_own_run(interrupt_training):
    with interrupt_training(30):
        acclimate.DAN().fit_task(with_checkpoints(inputs("dan")))
    assert acclimate.DAN(weight=2).fit_task(with_checkpoints(inputs("dan"))).stored().digest() == digest(
        "dan", weight=2
    )
    other = acclimate.stack(Xs, ys, Xt + 1)
    assert (
        acclimate.DAN().fit_task(with_checkpoints(other)).stored().digest()
        == acclimate.DAN().fit(*other).stored().digest()
    )
    [saved] = cached_files()
    saved.write_bytes(saved.read_bytes()[:-9])
    assert acclimate.DAN().fit_task(with_checkpoints(inputs("dan"))).stored().digest() == digest("dan")


def test_the_seed_fixes_the_run_and_leaves_the_callers_random_state():
    state = torch.get_rng_state()
    assert digest("swd") == digest("swd") != digest("swd", random_state=1)
    assert torch.get_rng_state().equal(state)


def test_wmmd_without_its_additions_is_dan():
    assert digest("wmmd", weight=1, beta=0, reweight=False) == digest("dan")
    skewed = acclimate.stack(Xs, ys, Xt[:25])
    weighted, plain = (acclimate.WMMD(beta=0, reweight=reweight).fit(*skewed) for reweight in (True, False))
    assert weighted.history_[-1]["discrepancy"] < plain.history_[-1]["discrepancy"] / 1.5


def test_each_geometry_loss_can_be_switched_off():
    switches = {"source_geometry", "target_geometry", "consistency"}
    for name in switches:
        assert acclimate.TwoStream(**{name: False}).fit(*inputs("")).history_[-1].keys() & switches == switches - {name}
    assert digest("two-stream", **dict.fromkeys(switches, False)) == digest("two-stream", gamma=0)
    assert digest("two-stream", kernel="plain") != digest("two-stream")


@pytest.mark.parametrize(
    "method, sign",
    [
        (acclimate.DANN(learning_rate=1e9), "not finite"),
        (acclimate.DeepSourceOnly(learning_rate=1e-9), "of the source right"),
    ],
)
def test_a_collapsed_run_is_an_error(method, sign):
    with pytest.raises(acclimate.CollapseError, match=sign):
        method.fit(*acclimate.stack(*shifted_blobs(n_classes=8)[:3]))


def test_a_target_of_few_classes_is_not_a_collapse():
    one_class, spread = np.eye(5)[np.zeros(100, dtype=int)], np.arange(100) % 5
    collapse.check_target(one_class, np.where(np.arange(100) < 85, 0, spread))
    with pytest.raises(acclimate.CollapseError, match="100% of the target in one class"):
        collapse.check_target(one_class, spread)


def test_batches_cover_each_epoch_and_can_come_in_runs_of_a_class():
    labels = np.arange(48) % 6
    loader = Loader(Store(np.eye(48)), {"source": Items(np.arange(48), labels)}, 16, 4, False, torch.device("cpu"))
    batches = list(loader.batches(SOURCE, (0,), 0, 3))
    assert sorted(torch.cat([batch.inputs.argmax(1) for batch in batches]).tolist()) == list(range(48))
    for batch in batches:
        assert batch.labels["source"].tolist() == labels[batch.inputs.argmax(1)].tolist()
        assert all(len(set(run)) == 1 for run in batch.labels["source"].view(4, 4).tolist())


@pytest.mark.parametrize("name", ["shot", "mcd", "two-stream"])
def test_shot_adapts_any_saved_network_with_no_source(name, tmp_path, cli):
    Xs, ys, Xt, yt = shifted_blobs(seed=1, n_classes=5, per_class=40, shift=5)
    acclimate.make_method(name).fit(Xs, ys).save(tmp_path / "source.acclimate")
    np.savez(tmp_path / "target.npz", X=Xt, y=yt)
    command = "adapt", tmp_path / "source.acclimate", tmp_path / "target.npz", "--out", tmp_path / "run"
    assert "a saved network of 5 classes" in cli(*command, "--method", "shot").out
    before, after = (acclimate.load(tmp_path / path) for path in ("source.acclimate", "run/model.acclimate"))
    assert np.mean(after.predict(Xt) == yt) > max(0.9, np.mean(before.predict(Xt) == yt) + 0.05)
    np.testing.assert_array_equal(after.embed(Xs, "source"), before.embed(Xs, "source"))


def test_shot_refuses_a_model_that_is_no_network():
    with pytest.raises(acclimate.InputError, match="holds no network"):
        acclimate.adapt(acclimate.adapt((Xs, ys), Xt).model, Xt, method="shot")


def test_checkpoints_are_not_written_more_often_than_due(monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN", np.inf)
    acclimate.DAN().fit_task(with_checkpoints(inputs("dan")))
    assert not (cache_folder() / "checkpoints").exists()
