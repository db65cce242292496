import pytest

from ambiguity.studies import make_plan
from ambiguity.workflow import paths
from ambiguity.workflow.digests import files_digest
from ambiguity.workflow.reading import read_config


@pytest.fixture
def planned(tmp_path):
    def planned(**study):
        datasets = [{"name": name, "kind": "digits"} for name in ("a", "b")]
        config = {"datasets": datasets, "uncertainty": [{"dataset": "a", **study}]}
        return make_plan(config, tmp_path / "config.yaml")

    return planned


def test_the_two_sweeps_are_not_crossed_and_share_their_full_run(planned):
    plan = planned(train_fractions=[0.1, 0.5, 1], rare_class=3, class_fractions=[0, 0.1, 1.0])
    assert [len(plan.jobs[rule]) for rule in ("train", "sample", "score")] == [5, 5, 5]


def test_data_sets_models_methods_rates_and_seeds_are_crossed(planned):
    methods = ["dropout", "ensemble", "bayes-by-backprop"]  # the last has no rate
    grid = {"model": ["mlp", "mnist-cnn"], "dropout": [0.2, 0.6], "seeds": [0, 1, 2]}
    plan = planned(dataset=["a", "b"], method=methods, **grid)
    assert len(plan.jobs["train"]) == 2 * 2 * (2 + 2 + 1) * 3


def test_a_further_test_set_trains_nothing(planned):
    plan = planned(test_on="b")
    assert plan.jobs["train"] == planned().jobs["train"]
    assert len(plan.jobs["score"]) == len(plan.jobs["score_external"]) == 1


def test_an_ensembles_bins_suit_its_members_and_others_get_a_warning(planned):
    for members, bins in [(5, 0), (20, 20)]:
        plan = planned(method="ensemble", members=members)
        assert [job.spec["bins"] for job in plan.jobs["score"].values()] == [bins]
        assert not plan.warnings
    assert "only 5 passes" in planned(method="ensemble", bins=5).warnings[0]
    assert "100 bins for 5 passes" in planned(method="ensemble", bins=100).warnings[0]


def test_editing_a_factorys_code_changes_its_job_and_a_comment_does_not(tmp_path):
    def spec(folder, code):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "own.py").write_text(code)
        config = {"datasets": [{"name": "a", "kind": "digits"}]}
        study = {"dataset": "a", "model": {"name": "own", "factory": "own:make"}}
        plan = make_plan(config | {"uncertainty": study}, tmp_path / folder / "config.yaml")
        return next(iter(plan.jobs["train"].values())).spec

    assert spec("a", "width = 1") == spec("b", "width = 1  # why") != spec("c", "width = 2")


def test_a_fingerprint_follows_a_file_to_another_split_but_not_the_whole_folder(tmp_path):
    def fingerprint(folder):
        return files_digest(sorted((tmp_path / folder).rglob("*.png")))[0]

    for name in ("train/cat/1.png", "train/cat/2.png", "test/cat/3.png"):
        (tmp_path / "here" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "here" / name).touch()
    before = fingerprint("here")
    (tmp_path / "here").rename(tmp_path / "there")
    assert fingerprint("there") == before
    (tmp_path / "there/train/cat/2.png").rename(tmp_path / "there/test/cat/2.png")
    assert fingerprint("there") != before


def test_names_become_different_safe_parts_of_a_path():
    names = ["a b", "a_b", "a/b", "..", "-rf", "$(x)", "{key}", "é", "x" * 200, "x" * 199]
    slugs = {paths.slug(name) for name in names}
    assert len(slugs) == len(names)
    assert all(slug.replace("_", "").replace("-", "").replace(".", "").isalnum() for slug in slugs)
    assert not any(slug.startswith((".", "-")) or len(slug) > 80 for slug in slugs)


def test_paper_skips_the_sets_that_need_a_manual_download_with_a_notice(tmp_path, pytestconfig):
    file = pytestconfig.rootpath / "config" / "paper.yaml"
    plan = make_plan(read_config(file) | {"data_dir": tmp_path}, file)
    studies = {key.partition("/")[0] for key in plan.jobs["sample"]}
    assert studies == {"mnist", "cifar10", "mnist-bayesian"}
    for name in ("imagenet", "ham10000"):
        assert any(f"skipping {name}" in text and "https://" in text for text in plan.warnings)
