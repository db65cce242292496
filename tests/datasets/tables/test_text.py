import bz2
import gzip
import lzma
import random

import pytest

from ambiguity.checks import InputError
from ambiguity.datasets.tables import text

WESTERN = ["µV", "±", "1\u00a0234", "é", "€5", "°C", "“x”", "ÉÈ", "W", "12"]
OTHER = ["ж", "−1", "Zu\u0308rich", "东京", "😀"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_comes_back_however_little_it_reads_like_prose(tmp_path, encoding):
    rng = random.Random(0)
    for _ in range(100):
        words = rng.sample(WESTERN if encoding == "cp1252" else WESTERN + OTHER, 2)
        content = "".join(f"{rng.choice(words)},1\n" for _ in range(rng.choice([1, 5, 100])))
        (tmp_path / "t.csv").write_bytes(content.encode(encoding))
        assert text.read_text(tmp_path / "t.csv") == content


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_one_accent_deep_in_a_large_file_counts(tmp_path, encoding):
    content = "x,1\n" * 1_500_000 + "é,1\n" + "x,1\n" * 1_500_000
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    assert text.read_text(tmp_path / "t.csv")[6_000_000] == "é"


@pytest.mark.parametrize(("suffix", "packer"), [("gz", gzip), ("BZ2", bz2), ("xz", lzma)])
def test_a_packed_file_is_read_unless_it_is_cut_or_too_large(tmp_path, monkeypatch, suffix, packer):
    path = tmp_path / f"t.csv.{suffix}"
    packed = packer.compress("é,1\n".encode() * 100)
    path.write_bytes(packed[:-10])
    with pytest.raises(InputError, match="cannot be unpacked"):
        text.read_text(path)
    path.write_bytes(packed)
    assert text.read_text(path) == "é,1\n" * 100
    monkeypatch.setattr(text, "MOST_UNPACKED_BYTES", 400)
    with pytest.raises(InputError, match="unpacks to more than"):
        text.read_text(path)
