"""DICOM files against the formulae of the standard, PS3.3 C.11."""

import numpy as np
import pandas as pd
import pytest

from ambiguity.checks import InputError
from ambiguity.commands.drafting import Options, draft_config
from ambiguity.datasets.images import dicom, files

pydicom = pytest.importorskip("pydicom")

STORED = np.arange(0, 4096, 64, dtype=np.uint16).reshape(8, 8)


def save(path, pixels=STORED, kind="MONOCHROME2", bits=12, **tags):
    scan = pydicom.Dataset()
    scan.SOPClassUID = pydicom.uid.SecondaryCaptureImageStorage
    scan.set_pixel_data(pixels, kind, bits)
    scan.update(tags)
    path.parent.mkdir(parents=True, exist_ok=True)
    scan.save_as(path, enforce_file_format=True)
    return path


def shown(tmp_path, *arguments, **tags):
    return np.asarray(dicom.shown(save(tmp_path / "x.dcm", *arguments, **tags))).astype(int)


@pytest.mark.parametrize("kind", ["MONOCHROME2", "MONOCHROME1"])
def test_the_first_window_is_applied_to_the_rescaled_values(tmp_path, kind):
    rescale = {"RescaleSlope": 0.5, "RescaleIntercept": -1000}
    window = {"WindowCenter": [40, 600], "WindowWidth": [400, 2000]}
    shares = ((STORED * 0.5 - 1000 - 39.5) / 399 + 0.5).clip(0, 1)
    expected = 255 * (shares if kind == "MONOCHROME2" else 1 - shares)
    np.testing.assert_allclose(
        shown(tmp_path, STORED, kind, **rescale, **window), expected, atol=0.51
    )


def test_a_sigmoid_window_and_a_lookup_table_are_followed(tmp_path):
    sigmoid = shown(tmp_path, WindowCenter=2000, WindowWidth=1000, VOILUTFunction="SIGMOID")
    np.testing.assert_allclose(
        sigmoid, 255 / (1 + np.exp(-4 * (STORED - 2000.0) / 1000)), atol=0.51
    )
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [4096, 0, 12])
    table.add_new("LUTData", "US", [value**2 // 4096 for value in range(4096)])
    expected = 255 * (STORED.astype(int) ** 2 // 4096) / 4095
    np.testing.assert_allclose(shown(tmp_path, VOILUTSequence=[table]), expected, atol=0.51)


def test_without_a_window_signed_values_span_their_own_range(tmp_path):
    signed = (STORED.astype(int) * 16 - 32000).astype(np.int16)
    expected = 255 * (STORED / STORED.max())
    np.testing.assert_allclose(shown(tmp_path, signed, bits=16), expected, atol=0.51)


def test_colours_stay(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
    np.testing.assert_array_equal(shown(tmp_path, pixels, "RGB", 8), pixels)


def test_files_are_grouped_by_their_patient_also_without_a_suffix(tmp_path):
    names = ["ill/1.dcm", "ill/IM0002", "well/1.2.840.3", "well/4.DCM"]
    for name, patient in zip(names, "AABC", strict=True):
        save(tmp_path / name, PatientID=patient)
    (tmp_path / "ill" / "README").write_text("no scan")
    source = files.read(files.Settings(), tmp_path)
    assert source.rows[["id", "group"]].to_numpy().T.tolist() == [names, list("AABC")]
    assert next(source.blocks()).shape == (4, 1, 8, 8)
    assert list(files.read_new(files.Settings(), source.layout, tmp_path).known["group"]) == list(
        "AABC"
    )

    alone = files.read_new(files.Settings(), source.layout, tmp_path / "ill")
    assert list(alone.known["group"]) == ["A", "A"]

    table = tmp_path / "list.csv"
    pd.DataFrame({"scan": names, "dx": list("iiww"), "age": range(4)}).to_csv(table, index=False)
    assert 'kind: "images"' in draft_config(table, Options(label="dx")).text


def test_an_id_that_all_files_share_is_no_group_of_new_ones_either(tmp_path):
    for name in ["ill/1.dcm", "well/2.dcm"]:
        save(tmp_path / name, PatientID="anonymous")
    layout = files.read(files.Settings(), tmp_path).layout
    assert "group" not in files.read_new(files.Settings(), layout, tmp_path).known


def test_several_frames_and_a_damaged_file_are_named(tmp_path):
    with pytest.raises(InputError, match=r"x\.dcm .* volume or a film of 2 frames"):
        shown(tmp_path, np.stack([STORED, STORED]))
    file = save(tmp_path / "cut.dcm")
    for length in (file.stat().st_size - 50, 200, 10):
        file.write_bytes(file.read_bytes()[:length])
        with pytest.raises(InputError, match=r"cut\.dcm cannot be read"):
            dicom.shown(file)
