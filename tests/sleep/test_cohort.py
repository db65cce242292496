import subprocess
import sys

import pytest

from ambiguity.sleep.cohorts.cohort import find_cohort, is_nights
from ambiguity.sleep.cohorts.subjects import guess_subjects
from tests.sleep.files import write_annotations, write_recording


def subject_of(name):
    return guess_subjects([name]).subjects[name]


def lay_out(folder, recordings, others=()):
    for name in recordings:
        write_recording(folder / name)
    for name in others:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("W\n")
        if name.endswith(".edf"):
            write_annotations(folder / name, [(0, 300, "W")])
    return folder


BIDS = "sub-{0}/ses-1/eeg/sub-{0}_ses-1_task-sleep_"
LAYOUTS = {
    "Sleep-EDF": {
        "SC4001E0-PSG.edf": "SC4001EC-Hypnogram.edf",
        "SC4002E0-PSG.edf": "SC4002EH-Hypnogram.edf",
        "ST7011J0-PSG.edf": "ST7011JP-Hypnogram.edf",
    },
    "HMC": {"SN001.edf": "SN001_sleepscoring.edf", "SN002.edf": "SN002_sleepscoring.edf"},
    "NSRR": {
        "edfs/shhs1/shhs1-200001.edf": "annotations-events-nsrr/shhs1/shhs1-200001-nsrr.xml",
        "edfs/shhs2/shhs2-200001.edf": "annotations-events-nsrr/shhs2/shhs2-200001-nsrr.xml",
    },
    "Profusion": {"a.edf": "a.edf.XML", "b.edf": "b-profusion.xml"},
    "BIDS": {BIDS.format(n) + "eeg.edf": BIDS.format(n) + "events.tsv" for n in (1, 10)},
    "a common stem": {
        "p1.EDF": "P1.txt",
        "p10.bdf": "p10_hypno_30s.csv",
        "p2.rec": "p2 stages.xlsx",
    },
    "a folder each": {"p1/psg.edf": "p1/hypnogram.txt", "p2/psg.edf": "p2/hypnogram.txt"},
    "a folder a site": {"a/edf/1.edf": "a/scores/1.txt", "b/edf/1.edf": "b/scores/1.txt"},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_usual_names_pair_up(tmp_path, layout):
    pairs = LAYOUTS[layout]
    clutter = ["README.txt", "participants.tsv", "._a.edf", BIDS.format(1) + "channels.tsv"]
    cohort = find_cohort(lay_out(tmp_path, pairs, [*pairs.values(), *clutter]))
    found = {r.name: r.hypnogram for r in cohort.recordings if not r.problem}
    assert found == {name: tmp_path / scoring for name, scoring in pairs.items()}
    assert cohort.unused == {}


@pytest.mark.parametrize(
    ("first", "second", "other"),
    [
        ("SC4001E0-PSG.edf", "SC4002E0-PSG.edf", "SC4011E0-PSG.edf"),
        ("sub-1/ses-1/sub-1_ses-1_eeg.edf", "sub-1/ses-2/sub-1_ses-2_eeg.edf", "sub-10_eeg.edf"),
        ("shhs1-200001.edf", "shhs2-200001.edf", "shhs1-200002.edf"),
        ("mros-visit1-aa01.edf", "mros-visit2-aa01.edf", "mros-visit1-aa02.edf"),
        ("p1_night1-PSG.edf", "p1_Night2-PSG.edf", "p2_night1-PSG.edf"),
        ("p1/night1/psg.edf", "p1/night2/psg.edf", "p2/night1/psg.edf"),
        ("p1_2024-03-09.edf", "p1_2024-03-10.edf", "p2_2024-03-09.edf"),
    ],
)
def test_two_nights_of_one_subject_are_one_group(first, second, other):
    assert subject_of(first) == subject_of(second) != subject_of(other)


@pytest.mark.parametrize("pattern", ["night{}.edf", "SN00{}.edf", "n{}.edf", "subject_{}-PSG.edf"])
def test_numbered_files_are_different_subjects(pattern):
    assert subject_of(pattern.format(1)) != subject_of(pattern.format(2))


def test_unpaired_files_are_reported(tmp_path):
    cohort = find_cohort(lay_out(tmp_path, ["a.edf"], ["b-Hypnogram.edf"]))
    assert "no hypnogram" in cohort.recordings[0].problem
    assert cohort.unused == {"b-Hypnogram.edf": "no recording has a matching name"}


def test_a_recording_with_annotations_needs_no_partner(tmp_path):
    write_recording(tmp_path / "a.edf", annotations=[(0, 300, "W")])
    (recording,) = find_cohort(tmp_path).recordings
    assert (recording.hypnogram, recording.problem) == (None, None)


def test_of_two_forms_of_scoring_one_is_read_and_the_other_reported(tmp_path):
    cohort = find_cohort(lay_out(tmp_path, ["a.edf"], ["a-nsrr.xml", "a-profusion.xml"]))
    assert cohort.recordings[0].hypnogram.name == "a-nsrr.xml"
    assert "a-nsrr.xml scores the same night" in cohort.unused["a-profusion.xml"]


@pytest.mark.parametrize(
    ("recordings", "scorings", "cause"),
    [
        (["a.edf"], ["a.txt", "a_stages.txt"], "2 hypnograms: a.txt, a_stages.txt"),
        (["a.edf", "a.bdf"], ["a.txt"], "shares the hypnogram a.txt"),
    ],
)
def test_doubly_paired_files_are_reported(tmp_path, recordings, scorings, cause):
    for recording in find_cohort(lay_out(tmp_path, recordings, scorings)).recordings:
        assert cause in recording.problem


def test_a_damaged_recording_is_left_for_its_job_to_name(tmp_path):
    (tmp_path / "a.edf").write_text("not EDF")
    assert [recording.name for recording in find_cohort(tmp_path).recordings] == ["a.edf"]


def test_a_single_file_finds_its_hypnogram(tmp_path):
    lay_out(tmp_path, ["a.edf", "b.edf"], ["a.txt", "b.txt"])
    (recording,) = find_cohort(tmp_path / "b.edf").recordings
    assert recording.hypnogram.name == "b.txt"


def test_a_folder_without_recordings_is_refused(tmp_path):
    with pytest.raises(ValueError, match="holds no recording"):
        find_cohort(lay_out(tmp_path, [], ["a-Hypnogram.edf"]))


def test_a_sheet_gives_pairs_subjects_channels_and_metadata(tmp_path):
    sheet = lay_out(tmp_path, ["edf/a.edf", "b.edf"], ["x.txt"]) / "nights.csv"
    sheet.write_text(
        "Our cohort;;;;\nRecording;Hypnogram;Subject;Channel;Site\n"
        "edf\\a.edf;x.txt;s07;C4-M1;01\n;;;;\nb.edf;;S07;;\nc.edf;;008;;02\n"
    )
    a, b, c = find_cohort(sheet).recordings
    assert (a.path, a.hypnogram, a.channel) == (tmp_path / "edf/a.edf", tmp_path / "x.txt", "C4-M1")
    assert (b.hypnogram, b.channel, b.problem) == (None, None, None)
    assert [r.subject for r in (a, b, c)] == ["s07", "s07", "008"]
    assert [r.metadata for r in (a, b)] == [{"Site": "01"}, {"Site": None}]
    assert "c.edf: no such file" in c.problem


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("recordings,site\na.edf,x", "Did you mean 'recordings'"),
        ("recording,subject_id\na.edf,x", "call it 'subject'"),
        ("recording,site\na.edf,x\na.edf,y", "more than one row names a.edf"),
        ("recording,offset\na.edf,late", "`offset` must be a number of seconds"),
        ("recording;offset\na.edf;1.200", "mark between thousands"),
        ("recording,site\na.edf,x\n,y", "a row names no recording"),
    ],
)
def test_a_bad_sheet_is_refused(tmp_path, text, cause):
    (tmp_path / "nights.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        find_cohort(tmp_path / "nights.csv")


def test_pairing_imports_nothing_slow(tmp_path):
    program = (
        "import pathlib, sys; from ambiguity.sleep.cohorts.cohort import find_cohort;"
        "find_cohort(pathlib.Path(sys.argv[1]));"
        "print({'mne', 'edfio', 'torch', 'pandas', 'scipy'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", program, lay_out(tmp_path, ["a.edf"], ["a.txt"])]
    assert subprocess.check_output(command, text=True).strip() == "set()"


def test_a_subject_is_one_however_the_accent_is_encoded(tmp_path):
    sheet = lay_out(tmp_path, ["a.edf", "b.edf"]) / "cohort.csv"
    sheet.write_text("recording,subject\na.edf,Zo\u00eb\nb.edf,ZOE\u0308\n", "utf-8")
    assert len({each.subject for each in find_cohort(sheet).recordings}) == 1


def test_results_within_the_folder_are_not_taken_for_hypnograms(tmp_path):
    lay_out(tmp_path, ["a.edf"], ["a.txt", "results/.snakemake/log", "results/tables/a.csv"])
    cohort = find_cohort(tmp_path)
    assert (cohort.recordings[0].hypnogram.name, cohort.unused) == ("a.txt", {})


def test_a_file_with_signals_is_a_scoring_only_beside_its_recording(tmp_path):
    lay_out(tmp_path, ["a.edf", "a_stages.edf", "b_with_annotations.edf"])
    found = {each.name: each.hypnogram for each in find_cohort(tmp_path).recordings}
    assert found == {"a.edf": tmp_path / "a_stages.edf", "b_with_annotations.edf": None}


def guessed(stems):
    return guess_subjects([f"{stem}.edf" for stem in stems.split()])


@pytest.mark.parametrize(
    "stems",
    [
        "p3/baseline p3/recovery p4/baseline",
        "baseline/p3 recovery/p3 baseline/p4",
        "baseline/anna recovery/anna baseline/ben",
        "anna/placebo anna/drug ben/drug",
        "site/p3/0412 site/p3/edf/0519 site/p4/0412",
        "berlin/p1 paris/P1 paris/p2",
        "anna/anna_a anna/anna_b ben/ben_a",
        "anna_baseline Anna_recovery ben_baseline",
        "2024-03-09_anna 2024-03-10_anna 2024-03-09_ben",
        "study_01_quiet study_01_loud study_02_quiet",
        "anna1 anna2 ben1",
        "S01a S01b S02a",
        "controls/a controls/a_night2 patients/c",
    ],
)
def test_the_first_two_nights_are_of_one_person_and_the_third_of_another(stems):
    guess = guessed(stems)
    first, second, other = guess.subjects.values()
    assert (first == second != other, guess.doubt) == (True, None)


@pytest.mark.parametrize(
    "stems", ["ucddb018 ucddb022 dynamo01", "patient_1 patient_2 control_1", "anna/x ben/x cy/x"]
)
def test_three_people_stay_three(stems):
    assert len(set(guessed(stems).subjects.values())) == 3


@pytest.mark.parametrize(
    "stems",
    [
        "anna/quiet anna/loud ben/quiet ben/loud",
        "anna/0412 anna/0519 ben/0620",
        "p3/p3 p3/p4 p4/p4",
        "osa_1 osa_2 osa_3 osa_4 osa_5 ben_1",
    ],
)
def test_where_names_and_folders_disagree_the_guess_is_in_doubt(stems):
    assert "may be" in guessed(stems).doubt


def test_a_json_list_is_a_scoring_and_a_sidecar_is_not(tmp_path):
    lay_out(tmp_path, ["a.edf", "b.edf"], ["b.eannot"])
    (tmp_path / "a.json").write_text(" [0, 1]")
    (tmp_path / "a_eeg.json").write_text('{"EEG": [1]}')
    cohort = find_cohort(tmp_path)
    assert [each.hypnogram.name for each in cohort.recordings] == ["a.json", "b.eannot"]
    assert cohort.unused == {}


def test_a_sheet_gives_offsets_scorers_and_probabilities(tmp_path):
    sheet = lay_out(tmp_path, ["a.edf", "b.edf"], ["x.txt", "y.txt", "p.csv"]) / "nights.csv"
    sheet.write_text(
        "recording;Offset;Epoch seconds;Hypnogram_Ann;hypnogram_date;Probabilities\n"
        "a.edf;-12,5;20;x.txt;May;p.csv\nb.edf;;;y.txt;;\n"
    )
    a, b = find_cohort(sheet).recordings
    assert (a.offset, a.epoch_seconds, a.probabilities) == (-12.5, 20, tmp_path / "p.csv")
    assert (a.scorers, a.metadata) == ({"Ann": tmp_path / "x.txt"}, {"hypnogram_date": "May"})
    assert (b.offset, b.probabilities) == (None, None)


def test_nights_are_told_from_other_data(tmp_path):
    lay_out(tmp_path, ["nights/a.edf"], ["images/cat/a.png", "a.npz"])
    (tmp_path / "sheet.csv").write_text("Recording,site\nnights/a.edf,x\n")
    (tmp_path / "table.csv").write_text("recording,label\n17,x\n")
    found = {
        path.name for path in [*tmp_path.iterdir(), tmp_path / "nights/a.edf"] if is_nights(path)
    }
    assert found == {"nights", "a.edf", "sheet.csv"}
