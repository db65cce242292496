import hashlib
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from ambiguity.datasets import downloads, public
from ambiguity.datasets.config import Ham10000, ImageNet
from ambiguity.datasets.images import collections

CONTENT = b"pixels" * 1000
SUMS = {"set.bin": f"md5:{hashlib.md5(CONTENT).hexdigest()}"}


@pytest.fixture
def server(monkeypatch):
    """Answers on loopback with each of `server.bodies` in turn, always promising a whole file."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", str(len(CONTENT)))
            self.end_headers()
            self.wfile.write(self.server.bodies.pop(0))

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.bodies = f"http://127.0.0.1:{server.server_port}/", []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_cut_or_corrupt_download_is_tried_again(server, tmp_path):
    server.bodies = [CONTENT[:100], CONTENT[::-1], CONTENT]
    downloads.download(tmp_path, server.url, SUMS)
    assert (tmp_path / "set.bin").read_bytes() == CONTENT


def test_a_download_follows_the_umask(server, tmp_path):
    server.bodies = [CONTENT]
    before = os.umask(0o002)
    try:
        downloads.download(tmp_path, server.url, SUMS)
    finally:
        os.umask(before)
    assert (tmp_path / "set.bin").stat().st_mode & 0o777 == 0o664


def test_a_download_that_never_ends_leaves_nothing_and_the_next_try_succeeds(server, tmp_path):
    server.bodies = [CONTENT[:100]] * (downloads.RETRIES + 1) + [CONTENT]
    with pytest.raises(ValueError, match=r"Could not download .*set\.bin\. Get it by hand"):
        downloads.download(tmp_path, server.url, SUMS)
    assert not list(tmp_path.iterdir())
    downloads.download(tmp_path, server.url, SUMS)
    assert (tmp_path / "set.bin").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("present", "asked"), [(CONTENT, 0), (CONTENT[:9], 1)], ids=["whole", "cut"]
)
def test_only_a_file_that_is_not_whole_is_fetched(server, tmp_path, present, asked):
    (tmp_path / "set.bin").write_bytes(present)
    server.bodies = [CONTENT]
    downloads.download(tmp_path, server.url, SUMS)
    assert len(server.bodies) == 1 - asked
    assert (tmp_path / "set.bin").read_bytes() == CONTENT


@pytest.mark.parametrize("source", [collections.HAM10000, collections.IMAGENET])
def test_a_set_behind_a_licence_says_where_to_get_it_and_where_to_put_it(source, tmp_path):
    with pytest.raises(ValueError, match="accept its terms at https://") as error:
        source.files(source.settings(), tmp_path)
    assert str(tmp_path) in str(error.value)


@pytest.mark.real_data
def test_mnist_has_its_published_counts_and_mean(real_data):
    source = public.read_mnist(public.Settings("mnist"), real_data / "mnist")
    test = source.rows[source.rows["split"] == "test"]
    assert (len(source.rows), len(test)) == (70_000, 10_000)
    assert "".join(test["label"][:10]) == "7210414959"
    assert source.inputs[0].mean() / 255 == pytest.approx(0.1307, abs=1e-4)


@pytest.mark.real_data
def test_cifar10_has_its_published_counts_and_channel_means(real_data):
    source = public.read_cifar(public.Settings("cifar10"), real_data / "cifar10")
    assert set(source.rows.value_counts(["split", "label"])) == {5000, 1000}
    assert list(source.rows["label"][50_000:50_004]) == ["cat", "ship", "ship", "airplane"]
    means = np.mean([batch.mean(axis=(0, 2, 3)) for batch in source.inputs[:5]], axis=0)
    np.testing.assert_allclose(means / 255, [0.4914, 0.4822, 0.4465], atol=1e-4)


@pytest.mark.real_data
def test_ham10000_is_grouped_by_lesion_and_keeps_how_each_was_confirmed(real_data):
    settings = Ham10000(name="skin", kind="ham10000", size=32, colour=True).spec()
    rows = collections.read_ham(collections.HAM10000.parsed(settings), real_data / "ham10000").rows
    assert (len(rows), rows["group"].nunique()) == (10_015, 7_470)
    assert rows["label"].value_counts()["nv"] == 6_705
    assert set(rows["dx_type"]) == {"histo", "follow_up", "consensus", "confocal"}


@pytest.mark.real_data
def test_imagenet_is_all_test_set(real_data):
    settings = collections.IMAGENET.parsed(ImageNet(name="net", kind="imagenet").spec())
    source = collections.read_imagenet(settings, real_data / "imagenet")
    assert set(source.rows["split"]) == {"test"}
    assert source.facts["class_names"]["n01440764"] == "tench"
    assert next(source.blocks()).shape[1:] == (3, 256, 256)
