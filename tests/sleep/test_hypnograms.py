import json
from datetime import datetime, timedelta

import edfio
import mne
import openpyxl
import pytest

from ambiguity import read_night
from ambiguity.sleep.scorings import hypnogram
from ambiguity.sleep.scorings.hypnogram import hypnogram_edf
from ambiguity.sleep.stages import stage_of
from tests.sleep.files import NIGHT, START, epoch_events, write_annotations, write_recording

RK = [0, 0, 1, 2, 2, 3, 4, 5, 5, 0]
RUNS = [(0, 60, "W"), (60, 30, "N1"), (90, 60, "N2"), (150, 60, "N3"), (210, 60, "REM")]
RUNS += [(270, 30, "W")]


def rows(header, pattern, events=RUNS):
    lines = [pattern.format(o=o, d=d, s=s, e=o + d, m=o / 60, n=o // 30 + 1) for o, d, s in events]
    return "\n".join([header, *lines]).strip() + "\n"


EPOCHS = [(30 * i, 30, stage) for i, stage in enumerate(NIGHT)]
TABLES = {
    "onsets and durations": rows("onset,duration,stage", "{o},{d},{s}"),
    "starts and ends": rows("Start (s);End (s);Sleep Stage", "{o},0;{e},0;{s}"),
    "change points": rows("Time,Stage", "{o},{s}"),
    "minutes": rows("time_min,stage", "{m},{s}"),
    "rows out of order": rows("onset,duration,stage", "{o},{d},{s}", RUNS[::-1]),
    "a row twice": rows("onset,duration,stage", "{o},{d},{s}", RUNS + RUNS[:2]),
    "a row an epoch": rows("onset\tstage", "{o}\t{s}", EPOCHS),
    "a row a second": rows("onset,stage", "{o},{s}", [(t, 1, NIGHT[t // 30]) for t in range(300)]),
    "epoch numbers": rows("Epoch,Stage", "{n},{s}", EPOCHS),
    "pandas' index": rows(",stage", "{n},{s}", EPOCHS),
    "no header": rows("", "{o},{d},{s}"),
    "a title and empty rows": rows("Night of 9 March,,\n\nonset,duration,stage", "{o},{d},{s}\n,,"),
    "BIDS events": rows("onset\tduration\ttrial_type", "{o}\t{d}\t{s}\n{o}\tn/a\tarousal"),
    "markers of one sample": rows("onset\tduration\ttrial_type", "{o}\t0.004\t{s}"),
    "ends alone": rows("End time,Stage", "{e},{s}"),
    "an end an epoch": rows("epoch_end\tstage", "{e}\t{s}", EPOCHS),
    "ends and durations": rows("stop,duration,stage", "{e},{d},{s}"),
    "durations alone": rows("stage,duration", "{s},{d}"),
    "first epochs and durations": rows("epoch,duration,stage", "{n},{d},{s}"),
    "epochs of 10 s": rows(
        "epoch,duration,stage", "{o},10,{s}", [(i + 1, 10, NIGHT[i // 3]) for i in range(30)]
    ),
    "a stage a line": rows("", "{s}", EPOCHS),
    "a line with a header": rows("\ufeffScored by A, B\nStage", '"{s}",\r', EPOCHS),
    "a line with comments": rows("# W, N1, N2\n", "{s}  # epoch {n}", EPOCHS).lower(),
}


@pytest.mark.parametrize("form", TABLES)
def test_every_form_of_table_gives_the_same_night(scored, form):
    assert scored(TABLES[form]) == NIGHT


@pytest.mark.parametrize("columns", [slice(0, 3), slice(2, 3)])
def test_an_excel_sheet_gives_the_same_night(recording, tmp_path, columns):
    book = openpyxl.Workbook()
    for row in [("Onset", "Duration", "Stage"), *EPOCHS]:
        book.active.append(row[columns])
    book.save(tmp_path / "a.xlsx")
    assert read_night(recording, tmp_path / "a.xlsx").stages.tolist() == NIGHT


@pytest.mark.parametrize(
    ("stage", "names"),
    [
        ("W", ["w", "Wake", "Sleep stage W", "SLEEP-S0", "Wake|0", "Stage 0"]),
        ("N1", ["n1", "S1", "Sleep stage 1", "NREM 1", "Stage 1 sleep|1", "sleep_stage_N1"]),
        ("N3", ["N3", "S3", "S4", "N4", "Sleep stage 4", "Stage 4 sleep|4", "SWS"]),
        ("REM", ["R", "rem", "Sleep stage R", "REM sleep|5", "SLEEP-REM"]),
        ("?", ["?", "Sleep stage ?", "Movement time", "MT", "Unscored|9", "Artefact"]),
        ("NREM", ["NREM", "non-REM", "NR", "Sleep stage NREM"]),
        (None, ["4", "Stage 5", "Lights off", "", "Arousal"]),
    ],
)
def test_aasm_and_rk_names_need_no_setting(stage, names):
    assert {stage_of(name, {}) for name in names} == {stage}


def test_bare_integers_are_refused_with_the_codes_found(scored):
    with pytest.raises(ValueError, match=r"a\.txt: .*0, 1, 2, 3, 4, 5\..*`stages`.*aasm, rk"):
        scored("\n".join(map(str, RK)), "a.txt")


@pytest.mark.parametrize("pattern", ["{}", "{}.0", "{:.18e}"])
@pytest.mark.parametrize(
    "stages", ["rk", "RK", dict(enumerate(["w", "S1", "S2", "S3", "S4", "R"]))]
)
def test_s4_is_n3_and_never_rem(scored, pattern, stages):
    assert scored("\n".join(map(pattern.format, RK)), stages=stages) == NIGHT


def test_a_convention_that_lacks_a_code_is_refused(scored):
    with pytest.raises(ValueError, match="what these codes mean: 5"):
        scored("\n".join(map(str, RK)), stages="aasm")


@pytest.mark.parametrize(
    ("stages", "cause"), [("rkk", "Did you mean 'rk'"), ({0: "deep"}, "none of: W"), ([1], "a map")]
)
def test_a_bad_stages_setting_is_named(recording, stages, cause):
    with pytest.raises(ValueError, match=cause):
        read_night(recording, stages=stages)


@pytest.mark.parametrize("form", ["a stage a line", "change points"])
def test_an_unknown_name_is_refused_and_can_be_mapped(scored, form):
    text = TABLES[form].replace("N3", "Tief")
    with pytest.raises(ValueError, match="'Tief'"):
        scored(text)
    assert scored(text, stages={"tief": "N3"}) == NIGHT


def test_an_unknown_first_stage_is_not_taken_for_a_header(scored):
    with pytest.raises(ValueError, match="'L'"):
        scored("\n".join(["L", *NIGHT[1:]]))


def test_a_first_row_of_stages_is_not_taken_for_a_header(scored):
    with pytest.raises(ValueError, match="a time must be seconds"):
        scored(rows("", "{s},{n}", EPOCHS))


def test_two_scorers_need_a_choice(scored):
    text = rows("onset,stage_a,stage_b", "{o},W,{s}")
    with pytest.raises(ValueError, match=r"`stage_column`.*stage_a, stage_b"):
        scored(text)
    assert scored(text, stage_column="stage_b") == NIGHT
    assert scored(text.replace("stage_b", "stage_hum")) == NIGHT


def test_an_empty_cell_or_a_missing_row_is_unscored(scored):
    text = TABLES["a row an epoch"].replace("60\tN1", "60\t").replace("150\tN3\n", "")
    assert scored(text) == ["W", "W", "?", "N2", "N2", "?", "N3", "REM", "REM", "W"]


def test_the_last_change_point_holds_to_the_end(scored):
    assert scored("onset,stage\n0,W\n90,N1\n120,N2") == ["W"] * 3 + ["N1"] + ["N2"] * 6


def test_annotations_are_read_beside_or_inside_the_recording(tmp_path, recording):
    events = [*epoch_events(NIGHT), (33.4, None, "Lights off"), (70, 20, "Arousal"), (5, None, "7")]
    beside = read_night(recording, write_annotations(tmp_path / "h.edf", events))
    inside = read_night(write_recording(tmp_path / "both.bdf", annotations=events))
    assert beside.stages.tolist() == inside.stages.tolist() == NIGHT


@pytest.mark.parametrize("duration", [30, None])
def test_numbers_among_named_annotations_are_not_dropped(tmp_path, recording, duration):
    events = [(30 * i, duration, text) for i, text in enumerate("WW12234RRW")]
    path = write_annotations(tmp_path / "h.edf", events)
    with pytest.raises(ValueError, match="1, 2, 3, 4"):
        read_night(recording, path)
    assert read_night(recording, path, stages="rk").stages.tolist() == NIGHT


def test_a_latin_1_annotation_blocks_nothing(tmp_path):
    path = write_recording(tmp_path / "a.edf", annotations=[*RUNS, (9, None, "Reveil")])
    path.write_bytes(path.read_bytes().replace(b"Reveil", "Réveil".encode("latin-1")))
    assert read_night(path).stages.tolist() == NIGHT


def test_nsrr_xml_gives_its_stages_and_not_its_events(scored):
    concepts = {"W": "Wake|0", "N1": "Stage 1 sleep|1", "N2": "Stage 2 sleep|2"}
    concepts |= {"N3": "Stage 4 sleep|4", "REM": "REM sleep|5"}
    events = [("", "Recording Start Time", 0, 300), ("Arousals|Arousals", "Wake|Wake", 90, 25)]
    events += [("Stages|Stages", concepts[stage], onset, length) for onset, length, stage in RUNS]
    entry = "<ScoredEvent><EventType>{}</EventType><EventConcept>{}</EventConcept>"
    entry += "<Start>{}</Start><Duration>{}</Duration></ScoredEvent>"
    body = "".join(entry.format(*event) for event in events)
    xml = f"<PSGAnnotation><ScoredEvents>{body}</ScoredEvents></PSGAnnotation>"
    assert scored(xml, "a.xml") == NIGHT


@pytest.mark.parametrize(("length", "stages"), [(30, None), (15, "aasm")])
def test_profusion_xml_has_its_own_codes_and_epoch_length(scored, length, stages):
    body = "".join(f"<SleepStage>{code}</SleepStage>" * (30 // length) for code in RK)
    xml = f"<EpochLength>{length}</EpochLength><SleepStages>{body}</SleepStages>"
    assert scored(f"<CMPStudyConfig>{xml}</CMPStudyConfig>", "a.XML", stages=stages) == NIGHT


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "", "no sleep stages"),
        ("a.txt", "W\0\n\0", "not UTF-8"),
        ("a.annot", "", "no sleep stages"),
        ("a.annot", "W 0", "3, 4 or 6 cells"),
        ("a.annot", "W 0 30\nW 23:58:30 +30", "mixes clock times"),
        ("a.csv", "onset,duration,stage\n0,inf,W", "infinite"),
        ("a.xml", "<a>", "not well-formed"),
        ("a.xml", "<a/>", "neither NSRR"),
        ("a.edf", "W\nW\n", "not an EDF"),
        ("a.csv", "onset,stage\n0,W\n,N1\n60,N1", "'onset' is empty in row 2"),
        ("a.csv", "onset,duration,stage\n0,30,\n30,30,", "'stage' is empty"),
        ("a.csv", "onset,duration\n0,30\n30,30", "no column of stages"),
        ("a.csv", "onset,duration,stage\n0,-30,W", "not negative"),
        ("a.csv", "onset,stage\nlate,W\nlater,W", "seconds or hh:mm:ss"),
    ],
)
def test_a_bad_hypnogram_is_named_with_the_cause(scored, name, text, cause):
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        scored(text, name)


def test_a_huge_hypnogram_is_refused_unread(scored, monkeypatch):
    monkeypatch.setattr(hypnogram, "MOST_BYTES", 10)
    with pytest.raises(ValueError, match="may have 10"):
        scored("W\n" * 10)


@pytest.mark.parametrize("start", [START.replace(microsecond=250_000), datetime(1985, 1, 1, 22)])
def test_a_written_hypnogram_is_read_by_others_and_by_us(tmp_path, start):
    stages, path = [*NIGHT[:-1], "?"], tmp_path / "h.edf"
    path.write_bytes(hypnogram_edf(range(0, 300, 30), stages, start, [(60, "Refer:\x14N1 or W")]))
    assert edfio.read_edf(path).starttime == start.time()
    theirs = mne.read_annotations(path)
    assert theirs.onset[theirs.description == "Refer: N1 or W"].tolist() == [60]
    assert (theirs.description == "Sleep stage R").sum() == 2
    recording = write_recording(tmp_path / "a.edf", start=start, annotations=[(0, 0, "on")])
    assert read_night(recording, path).stages.tolist() == stages


@pytest.mark.parametrize("pattern", ["{o},{d},{s}", "{o},0,{s}"])
def test_a_stage_in_another_language_is_not_dropped_as_an_event(scored, pattern):
    events = [(o, d, "Wach" if s == "W" else s) for o, d, s in RUNS]
    text = rows("onset,duration,event", pattern, [*events, (100, 30, "Apnoe"), (90, 0, "Licht")])
    with pytest.raises(ValueError, match=r"name no stage: 'Wach'\. Set `stages`"):
        scored(text)
    assert scored(text, stages={"Wach": "W"}) == NIGHT


def at(seconds, pattern="%H:%M:%S"):
    return f"{START + timedelta(seconds=seconds):{pattern}}"


def profusion(codes):
    return f"<a>{''.join(f'<SleepStage>{code}</SleepStage>' for code in codes)}</a>"


AASM = [0, 0, 1, 2, 2, 3, 3, 4, 4, 0]


@pytest.mark.parametrize("stages", [{4: "REM"}, "aasm"])
def test_the_user_s_map_holds_in_profusion_xml(scored, stages):
    assert scored(profusion(AASM), "a.xml", stages=stages) == NIGHT


@pytest.mark.parametrize(("name", "stages"), [("a.txt", "rk"), ("a.eannot", "rk"), ("a.xml", None)])
def test_fours_without_fives_are_refused_until_the_user_says_what_they_are(scored, name, stages):
    text = profusion(AASM) if name == "a.xml" else "\n".join(map(str, AASM))
    with pytest.raises(ValueError, match=r"no 5s.*`stages: aasm`.*4: N3, 5: REM"):
        scored(text, name, stages=stages)
    assert scored(text, name, stages="aasm") == NIGHT
    spelt_out = dict(enumerate(["W", "N1", "N2", "N3", "N3", "REM"]))
    assert scored(text, name, stages=spelt_out) == [*NIGHT[:7], "N3", "N3", "W"]


def test_a_json_list_is_a_stage_an_epoch(scored):
    assert scored(json.dumps(NIGHT), "a.json") == NIGHT
    assert scored(json.dumps([None, *AASM[1:]]), "a.json", stages="aasm") == ["?", *NIGHT[1:]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [('{"W": 1}', "must be a list"), ("[" * 100_000, "not well-formed"), ("[]", "no sleep stages")],
    ids=["an object", "nested", "empty"],
)
def test_other_json_is_refused(scored, text, cause):
    with pytest.raises(ValueError, match=cause):
        scored(text, "a.json")


LUNA = {
    "six columns": rows(
        "# a | b\nclass\tinstance\tchannel\tstart\tstop\tmeta", "{s}\t.\t.\t{o}\t{e}\t."
    ),
    "spaces and durations": rows("arousal 95.5 +3", "{s}   {o}  +{d}"),
    "until the next": rows("", "{s}\t{o}\t...", [*RUNS[:-1], (270, 0, "wake")]),
    "epochs": rows("", "SleepStage {s} e:{n} .", EPOCHS),
    "epochs of 10 s": "\n".join(f"{s} e:{o // 10 + 1}:10 e:{(o + d) // 10}:10" for o, d, s in RUNS),
    "clock times": "\n".join(f"{s} {at(o, '%H.%M.%S')} {at(o + d)}" for o, d, s in RUNS),
    "elapsed": "\n".join(f"{s} 0+00:0{o // 60}:{o % 60:02} +{d}" for o, d, s in RUNS),
}


@pytest.mark.parametrize("form", LUNA)
def test_luna_s_annot_gives_the_same_night_in_each_of_its_spellings(scored, form):
    assert scored(LUNA[form], "a.annot") == NIGHT


def test_luna_s_eannot_has_a_label_for_lights_on(scored):
    text = "\n".join(["L", *NIGHT[1:]]).replace("N", "NREM")
    assert scored(text, "a.eannot") == ["?", *NIGHT[1:]]


def test_remlogic_s_other_events_are_no_stages(scored):
    top = "RemLogic Event Export\nPatient:\tN 1\n\nEvents Included:\nMCAP-A1\nSLEEP-S2\n\n"
    lines = ["Sleep Stage\tPosition\tTime [hh:mm:ss]\tEvent\tDuration[s]\tLocation"]
    for onset, _, stage in EPOCHS:
        lines.append(f"{stage}\tLeft\t{at(onset, '%H.%M.%S')}\tSLEEP-{stage}\t30\tC4-A1")
        lines.append(f"{stage}\tLeft\t{at(onset + 25, '%H.%M.%S')}\tMCAP-A1\t28\tC4-A1")
    assert scored(top + "\n".join(lines), "a.txt") == NIGHT


def test_a_row_out_of_order_is_not_taken_for_the_next_day(scored):
    lines = [f"{at(onset)},30,{stage}" for onset, _, stage in EPOCHS]
    lines.insert(7, f"{at(100)},12,Hypopnea")
    assert scored("\n".join(["time,duration,event", *lines[:2], *lines[:1:-1]])) == NIGHT


def test_a_workbook_s_times_may_be_filled_down_past_midnight(recording, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "stage"])
    for onset, _, stage in EPOCHS:
        book.active.append([(86_280 + onset) / 86_400, stage])
        book.active.cell(book.active.max_row, 1).number_format = "hh:mm:ss"
    book.save(tmp_path / "a.xlsx")
    assert read_night(recording, tmp_path / "a.xlsx").stages.tolist() == NIGHT


def test_a_duration_on_some_change_points_only_is_refused(scored):
    with pytest.raises(ValueError, match="row at 90 s has no duration although others have"):
        scored("onset,duration,stage\n0,60,W\n60,,N1\n90,,N2\n150,,N3")
