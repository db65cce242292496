import csv
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ambiguity import storage
from ambiguity.checks import InputError

TABLE = pd.DataFrame({"id": ["a", "b"], "value": [1.5, -2.0]})
FORMATS = {
    "table": (lambda path: storage.write_table(path, TABLE), storage.read_table),
    "model": (lambda path: storage.write_tensors(path, {"w": np.eye(2)}, {}), storage.read_tensors),
    "json": (lambda path: storage.write_json(path, {}), storage.read_json),
}


def test_a_table_is_plain_arrow_with_its_settings_and_versions(tmp_path):
    storage.write_table(tmp_path / "t.arrow", TABLE, {"settings": {"bins": 3}})
    pd.testing.assert_frame_equal(pa.ipc.open_file(tmp_path / "t.arrow").read_pandas(), TABLE)
    about = storage.read_metadata(tmp_path / "t.arrow")
    assert (about["format_version"], about["settings"]) == (4, {"bins": 3})
    assert about["versions"]["numpy"] == np.__version__


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def fill_the_disk():
        with storage.batch_writer(tmp_path / "t.arrow", {}) as append:
            append(storage.as_arrow(TABLE[:1]))
            raise OSError("No space left on device")

    storage.write_table(tmp_path / "t.arrow", TABLE)
    with pytest.raises(OSError, match="No space"):
        fill_the_disk()
    assert [path.name for path in tmp_path.iterdir()] == ["t.arrow"]
    assert len(storage.read_table(tmp_path / "t.arrow")) == 2


@pytest.mark.parametrize("kind", FORMATS)
def test_a_newer_format_is_refused_by_name(tmp_path, monkeypatch, kind):
    write, read = FORMATS[kind]
    with monkeypatch.context() as later_release:
        later_release.setattr(storage, "FORMAT_VERSION", 99)
        write(tmp_path / "newer")
    with pytest.raises(ValueError, match=r"newer has format version 99.*Upgrade"):
        read(tmp_path / "newer")


@pytest.mark.parametrize("kind", ["table", "model"])
def test_a_cut_file_is_refused_by_name(tmp_path, kind):
    write, read = FORMATS[kind]
    write(tmp_path / "cut")
    (tmp_path / "cut").write_bytes((tmp_path / "cut").read_bytes()[:-9])
    with pytest.raises(ValueError, match="cut: not a whole"):
        read(tmp_path / "cut")


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_text_that_would_start_a_formula_is_defused_and_numbers_are_not(tmp_path, dtype):
    texts = ["=1+1", "+a", "-b", "@c", "\tx", " =d", "a=b", 'say "x",\ny']
    storage.write_csv(
        tmp_path / "t.csv", pd.DataFrame({"=h": pd.Series(texts, dtype=dtype), "n": -1})
    )
    with (tmp_path / "t.csv").open(newline="") as file:
        cells, numbers = zip(*csv.reader(file), strict=True)
    assert list(cells) == ["'=h", *(f"'{text}" for text in texts[:6]), *texts[6:]]
    assert set(numbers[1:]) == {"-1"}


def test_a_signed_number_as_text_is_no_formula():
    texts = ["-1", "+2.5", "-1e-3", "-1+1", "-1a"]
    written = storage.csv_bytes(pd.DataFrame({"label": texts})).decode().splitlines()
    assert [row[0] for row in csv.reader(written[1:])] == [*texts[:3], "'-1+1", "'-1a"]


def test_two_writers_of_one_file_do_not_mix_their_bytes(tmp_path):
    with storage.atomic(tmp_path / "f") as first:
        first.write_text("first")
        storage.write_bytes(tmp_path / "f", b"second")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["first"]


def test_only_the_files_that_we_wrote_earlier_are_replaced(tmp_path):
    record, folder = tmp_path / "record.json", tmp_path / "figures"
    storage.replace_files(folder, {"old": b"1", "kept": b"1"}, record)
    (folder / "theirs").write_bytes(b"0")
    storage.replace_files(folder, {"kept": b"2"}, record)
    assert {file.name: file.read_bytes() for file in folder.iterdir()} == {
        "kept": b"2",
        "theirs": b"0",
    }


def test_a_replaced_file_keeps_its_mode_and_is_private_meanwhile(tmp_path):
    file = tmp_path / "f"
    file.write_text("old")
    file.chmod(0o640)
    os.utime(file, (0, 0))
    with storage.atomic(file) as partial:
        assert partial.stat().st_mode & 0o777 == 0o600
    assert file.stat().st_mode & 0o777 == 0o640
    assert file.stat().st_mtime > 0


@pytest.mark.parametrize(("mode", "is_followed"), [(0o600, True), (0o444, False)])
def test_a_link_is_written_through_unless_its_file_is_read_only(tmp_path, mode, is_followed):
    file, link = tmp_path / "f", tmp_path / "link"
    file.write_text("old")
    file.chmod(mode)
    link.symlink_to("f")
    storage.write_bytes(link, b"new")
    assert (link.read_text(), link.is_symlink()) == ("new", is_followed)
    assert file.read_text() == ("new" if is_followed else "old")


def test_a_link_to_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    with pytest.raises(ValueError, match="no ordinary file"):
        storage.write_bytes(tmp_path / "link", b"new")
    assert (tmp_path / "pipe").is_fifo()


def test_the_next_write_deletes_a_killed_writers_file_but_no_live_ones(tmp_path):
    program = """
import pathlib, sys
from ambiguity.replacing import atomic
with atomic(pathlib.Path(sys.argv[1])):
    print(flush=True)
    input()
"""
    (tmp_path / ".mine.partial").touch()
    command = [sys.executable, "-c", program, tmp_path / "theirs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        storage.write_bytes(tmp_path / "f", b"")
        assert len(list(tmp_path.glob("*.partial"))) == 2
        writer.kill()
    storage.write_bytes(tmp_path / "f", b"")
    assert {file.name for file in tmp_path.iterdir()} == {"f", ".mine.partial"}


def test_no_flipped_bit_in_a_tensor_file_goes_unnoticed(tmp_path):
    arrays = {"w": np.eye(2, dtype=">f4"), "none": np.zeros((0, 2)), "flag": np.array(True)}
    storage.write_tensors(tmp_path / "whole", arrays, {"threshold": 0.25, "limit": np.inf})
    read, about = storage.read_tensors(tmp_path / "whole")
    np.testing.assert_equal(read, arrays)
    assert about["threshold"] == 0.25
    content = (tmp_path / "whole").read_bytes()
    for index in range(len(content)):
        damaged = bytearray(content)
        damaged[index] ^= 1
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(InputError, match=r"is damaged|not a whole|Upgrade"):
            storage.read_tensors(tmp_path / "damaged")
