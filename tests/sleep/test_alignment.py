"""The ways in which sleep tools have put a stage on the wrong epoch."""

import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from numpy.testing import assert_allclose

from ambiguity import read_night
from ambiguity.sleep.stages import STAGES
from tests.sleep.files import (
    NIGHT,
    START,
    clock,
    epoch_events,
    write_annotations,
    write_gapped,
    write_recording,
)

LATE = ["?"] * 3 + NIGHT[3:]


def after(seconds):
    return START + timedelta(seconds=seconds)


def timestamps(pattern):
    return "time;stage\n" + "\n".join(f"{after(30 * i):{pattern}};{NIGHT[i]}" for i in range(3, 10))


@pytest.mark.parametrize("dated", [True, False])
def test_a_scoring_that_starts_later_is_moved_even_past_midnight(tmp_path, recording, dated):
    path = write_annotations(
        tmp_path / "h.edf", epoch_events(NIGHT[5:]), start=after(150), dated=dated
    )
    assert read_night(recording, path).stages.tolist() == ["?"] * 5 + NIGHT[5:]


def test_a_scoring_that_starts_earlier_loses_its_head(tmp_path, recording):
    events = epoch_events(["W", "W", *NIGHT])
    path = write_annotations(tmp_path / "h.edf", events, start=after(-60))
    assert read_night(recording, path).stages.tolist() == NIGHT


def test_the_first_onset_is_not_subtracted(tmp_path, recording, scored):
    events = epoch_events(NIGHT[3:], first=90)
    path = write_annotations(tmp_path / "h.edf", events)
    assert read_night(recording, path).stages.tolist() == LATE
    assert scored("onset,stage\n" + "\n".join(f"{o},{s}" for o, _, s in events)) == LATE


def test_epochs_follow_the_scorer_s_grid(tmp_path, recording):
    path = write_annotations(tmp_path / "h.edf", epoch_events(NIGHT[2:8]), start=after(47))
    night = read_night(recording, path)
    assert night.onsets.tolist() == list(range(17, 271, 30))
    assert night.stages.tolist() == ["?", *NIGHT[2:8], "?", "?"]
    assert_allclose(night.epochs[:, 0], night.onsets, atol=0.01)


@pytest.mark.parametrize(
    "pattern",
    ["%H:%M:%S", "%I:%M:%S %p", "%F %T", "%FT%T+01:00", "%d.%m.%Y %H:%M:%S,000", "%m/%d/%y %T"],
)
def test_clock_times_are_local_in_any_time_zone(scored, monkeypatch, pattern):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "JST-9")
        time.tzset()
        stages = scored(timestamps(pattern))
    time.tzset()
    assert stages == LATE


@pytest.mark.parametrize("zone", ["Z", "+00:00", " UTC"])
def test_utc_is_not_taken_for_local_time(scored, zone):
    with pytest.raises(ValueError, match="is in UTC"):
        scored(timestamps(f"%FT%T{zone}"))


def test_times_from_zero_are_elapsed_unless_midnight_fits_as_well(scored):
    lines = [f"00:0{i // 2}:{i % 2 * 3}0,{stage}" for i, stage in enumerate(NIGHT)]
    assert scored("\n".join(["time,stage", *lines])) == NIGHT
    with pytest.raises(ValueError, match="may be midnight, 120 s into"):
        scored("\n".join(["time,stage", *lines[:4]]))


def test_a_hypnogram_that_was_given_no_start_begins_with_the_recording(tmp_path, recording):
    path = write_annotations(
        tmp_path / "h.edf", epoch_events(NIGHT), start=datetime(1985, 1, 1), dated=False
    )
    assert read_night(recording, path).stages.tolist() == NIGHT


def test_a_sub_second_start_counts_in_both_files(tmp_path):
    both = write_recording(tmp_path / "a.edf", start=after(0.7), annotations=epoch_events(NIGHT))
    inside = read_night(both)
    assert (inside.start, inside.onsets[0], inside.stages.tolist()) == (after(0.7), 0, NIGHT)
    path = write_annotations(tmp_path / "h.edf", epoch_events(NIGHT[:9]), start=after(1))
    beside = read_night(both, path)
    assert beside.stages.tolist() == NIGHT[:9]
    assert_allclose([beside.onsets[0], beside.epochs[0, 0]], 0.3, atol=0.01)


def test_a_value_a_second_is_not_taken_for_a_value_an_epoch(scored):
    with pytest.raises(
        ValueError, match=r"9000 s \(300 epochs\).*300 s \(10 epochs\).*each second"
    ):
        scored("\n".join(np.repeat(NIGHT, 30)))


def test_epoch_numbers_are_not_taken_for_seconds(scored):
    with pytest.raises(ValueError, match="onsets are in seconds"):
        scored("time,stage\n" + "\n".join(f"{i},{stage}" for i, stage in enumerate(NIGHT)))


def test_the_last_annotation_keeps_its_duration(tmp_path, recording):
    path = write_annotations(tmp_path / "h.edf", [(0, 60, "W"), (60, 180, "N2")])
    assert read_night(recording, path).stages.tolist() == ["W"] * 2 + ["N2"] * 6 + ["?"] * 2


@pytest.mark.parametrize("count", [5, 15])
def test_a_list_of_another_length_is_refused_with_both(scored, count):
    with pytest.raises(ValueError, match=rf"\({count} epochs\) and the recording 300 s \(10 "):
        scored("N2\n" * count)


def test_a_list_that_is_an_epoch_off_is_accepted(scored):
    assert scored("\n".join(NIGHT[:9])) == [*NIGHT[:9], "?"]
    assert scored("\n".join([*NIGHT, "W"])) == NIGHT


@pytest.mark.parametrize("stage", ["N2", "W"])
def test_annotations_far_past_the_end_are_refused_unless_unscored(scored, stage):
    with pytest.raises(ValueError, match=r"scoring lasts 900 s .* recording 300 s"):
        scored(f"onset,duration,stage\n0,900,{stage}")
    assert scored(f"onset,duration,stage\n0,300,{stage}\n300,600,?") == [stage] * 10


def test_another_day_s_scoring_is_refused(tmp_path, recording):
    path = write_annotations(tmp_path / "h.edf", epoch_events(NIGHT), start=after(86_400))
    with pytest.raises(ValueError, match=r"h\.edf with .*night\.edf: .*86400 s after"):
        read_night(recording, path)


def test_two_stages_for_one_epoch_are_refused(scored):
    with pytest.raises(ValueError, match="at 60 s is scored as W and N2"):
        scored("onset,duration,stage\n0,90,W\n60,240,N2")


def test_stages_after_a_gap_go_by_time_and_may_have_a_new_grid(tmp_path):
    events = epoch_events(["W", "N1"]) + epoch_events(["N3", "REM"], first=130)
    night = read_night(write_gapped(tmp_path / "a.edf", np.r_[0:70, 130:200], events))
    assert night.onsets.tolist() == [0, 30, 130, 160]
    assert night.stages.tolist() == ["W", "N1", "N3", "REM"]
    assert_allclose(night.epochs[:, 0], night.onsets, atol=0.01)


def test_a_flat_epoch_is_unscored_whatever_the_scoring_says(tmp_path):
    values = clock()
    values[900:1200] = 7
    path = write_recording(
        tmp_path / "a.edf", [("EEG", values, 10)], annotations=epoch_events(NIGHT)
    )
    assert read_night(path).stages.tolist() == [*NIGHT[:3], "?", *NIGHT[4:]]


@pytest.mark.parametrize("seed", range(12))
def test_random_scorings_agree_with_a_count_second_by_second(tmp_path, seed):
    rng = np.random.default_rng(seed)
    length, late = rng.choice([20, 30, 60]), int(rng.integers(0, 200))
    seconds, events, onset = np.full(1500, "?", dtype="U3"), [], 0
    while late + onset < 1200:
        duration, stage = int(length * rng.integers(1, 5)), rng.choice(STAGES)
        if rng.random() < 0.8 or not events:
            events.append((onset, duration, stage))
            seconds[late + onset : late + onset + duration] = stage
        onset += duration
    recording = write_recording(tmp_path / "a.edf", [("EEG", clock(1500), 10)])
    night = read_night(recording, write_annotations(tmp_path / "h.edf", events, start=after(late)))
    for begin, stage in zip(night.onsets.astype(int), night.stages, strict=True):
        most = [s for s in STAGES if (seconds[begin : begin + 30] == s).sum() > 15]
        assert [stage] == (most or ["?"])
    assert_allclose(night.epochs[:, 0], night.onsets, atol=0.05)


@pytest.mark.parametrize("pattern", ["%d.%m.%Y %T", "%m/%d/%y %T", "%a %d %b %Y %T", "%F %T"])
def test_a_scoring_of_another_date_is_refused_with_both(scored, pattern):
    lines = [f"{after(40 * 86_400 + 30 * i):{pattern}};{NIGHT[i]}" for i in range(10)]
    with pytest.raises(ValueError, match=r"18.*2024-03-09"):
        scored("\n".join(["time;stage", *lines]))


def test_a_column_of_dates_is_checked_too(scored):
    text = "\n".join(["date;time;stage", *(f"{after(30 * i):%d/%m/%Y;%T};N2" for i in range(10))])
    assert scored(text) == ["N2"] * 10
    with pytest.raises(ValueError, match="dated 09/05/2024"):
        scored(text.replace("/03/", "/05/"))


@pytest.mark.parametrize("length", [5, 20])
@pytest.mark.parametrize("numbered", [False, True])
def test_another_length_of_epoch_is_suggested_and_then_read(scored, length, numbered):
    stages = [NIGHT[(onset + length // 2) // 30] for onset in range(0, 300, length)]
    lines = ["epoch,stage", *(f"{n},{s}" for n, s in enumerate(stages, 1))] if numbered else stages
    with pytest.raises(ValueError, match=f"set `epoch_seconds: {length}`"):
        scored("\n".join(lines))
    assert scored("\n".join(lines), epoch_seconds=length) == NIGHT


def test_an_offset_moves_the_scoring(scored):
    assert scored("\n".join(NIGHT[3:7]), offset=90) == [*LATE[:7], "?", "?", "?"]
    assert scored("\n".join(["W", "W", *NIGHT]), offset=-60) == NIGHT


@pytest.mark.parametrize("options", [{"offset": "5"}, {"offset": np.nan}, {"epoch_seconds": 0}])
def test_a_bad_offset_or_length_of_epoch_is_named(recording, options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be a number"):
        read_night(recording, **options)


@pytest.mark.parametrize("clock_times", [False, True])
def test_end_times_are_not_taken_for_start_times(scored, clock_times):
    ends = [f"{after(end):%T}" if clock_times else end for end in range(30, 301, 30)]
    lines = "\n".join(f"{end},{stage}" for end, stage in zip(ends, NIGHT, strict=True))
    with pytest.raises(ValueError, match="Call the column `end`"):
        scored(f"time,stage\n{lines}")
    assert scored(f"end,stage\n{lines}") == NIGHT


LONG_NIGHT = np.repeat(
    ["W", "N1", "N2", "N3", "N2", "REM", "N2", "W"], [50, 50, 90, 70, 70, 70, 80, 120]
)
CHANGES = {
    "spring in Berlin": (datetime(2024, 3, 31, 0, 10), "Europe/Berlin"),
    "spring in London": (datetime(2024, 3, 30, 23, 10), "Europe/London"),
    "spring in New York": (datetime(2024, 3, 10, 0, 10), "America/New_York"),
    "autumn in Berlin": (datetime(2024, 10, 27, 0, 40), "Europe/Berlin"),
    "autumn in New York": (datetime(2024, 11, 2, 23, 40), "America/New_York"),
}


def read_by_clock(folder, start, zone, header, pattern="%T", *, keep=None, dated=True):
    """Five hours whose last is wake, scored by the wall clock of `zone`."""
    zero = start.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    firsts = np.flatnonzero(np.append(True, LONG_NIGHT[1:] != LONG_NIGHT[:-1]))
    firsts = (firsts if header.startswith("start") else np.arange(600)).tolist()

    def wall(epoch):
        return f"{(zero + timedelta(seconds=30 * epoch)).astimezone(ZoneInfo(zone)):{pattern}}"

    lines = [header]
    for first, last in zip(firsts, [*firsts[1:], 600], strict=True):
        cells = {"onset": wall(first), "start": wall(first), "end": wall(last)}
        cells |= {"duration": str(30 * (last - first)), "stage": LONG_NIGHT[first]}
        if keep is None or keep(first):
            lines.append(",".join(cells[name] for name in header.split(",")))
    (folder / "h.csv").write_text("\n".join(lines))
    signal = [("EEG", clock(18_000, 1), 1)]
    recording = write_recording(folder / "a.edf", signal, start=start, dated=dated)
    return read_night(recording, folder / "h.csv").stages.tolist()


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("pattern", "dated"), [("%T", True), ("%T", False), ("%F %T", True)])
@pytest.mark.parametrize(
    "header", ["onset,stage", "onset,end,stage", "start,duration,stage", "start,end,stage"]
)
def test_stages_keep_their_epochs_when_the_clocks_change(tmp_path, change, header, pattern, dated):
    stages = read_by_clock(tmp_path, *CHANGES[change], header, pattern, dated=dated)
    assert stages == LONG_NIGHT.tolist()


@pytest.mark.parametrize("change", CHANGES)
def test_change_points_across_a_change_of_the_clocks_need_their_offsets(tmp_path, change):
    for dated in (True, False):
        with pytest.raises(ValueError, match=r"the clocks .* offset from UTC"):
            read_by_clock(tmp_path, *CHANGES[change], "start,stage", dated=dated)
    stages = read_by_clock(tmp_path, *CHANGES[change], "start,stage", "%FT%T%z")
    assert stages == LONG_NIGHT.tolist()


def test_an_unscored_hour_is_no_change_of_the_clocks_unless_it_may_be(tmp_path):
    def read(start, last):
        def keep(epoch):
            return epoch < 220 or 340 <= epoch < last

        return read_by_clock(tmp_path, start, "Asia/Tokyo", "onset,stage", keep=keep)

    expected = [*LONG_NIGHT[:220], *["?"] * 120, *LONG_NIGHT[340:]]
    assert read(datetime(2024, 3, 31, 0, 10), 600) == expected
    assert read(datetime(2024, 6, 12, 0, 10), 500) == expected[:500] + ["?"] * 100
    with pytest.raises(ValueError, match="hour from 02:00, which the clocks may have skipped"):
        read(datetime(2024, 3, 31, 0, 10), 500)


def test_two_swapped_rows_are_no_change_of_the_clocks(scored):
    lines = [f"{after(30 * i):%T},{NIGHT[i]}" for i in [0, 1, 2, 3, 5, 4, 6, 7, 8, 9]]
    assert scored("\n".join(["onset,stage", *lines])) == NIGHT
