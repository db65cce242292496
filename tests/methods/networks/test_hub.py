"""A proxy that refuses stops no model that is in the cache."""

import os
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

PROGRAM = """
import pathlib, sys
import safetensors.torch, timm, torch
from ambiguity.checks import InputError
from ambiguity.datasets.encoders import downloaded
from ambiguity.methods.networks.pretrained import download_weights

def snapshot(name):
    top = pathlib.Path(sys.argv[1], "models--" + name.replace("/", "--"))
    for folder in ("refs", "snapshots/" + "a" * 40):
        (top / folder).mkdir(parents=True)
    (top / "refs/main").write_text("a" * 40)
    return top / folder

network = "test_resnet.r160_in1k"
for fetch, name in [(downloaded, "our/encoder"), (download_weights, network)]:
    try:
        fetch(name)
    except InputError as error:
        print(error)

folder = snapshot("our/encoder")
assert downloaded("our/encoder").samefile(folder)
weights = timm.create_model(network).state_dict()
safetensors.torch.save_file(weights, snapshot("timm/" + network) / "model.safetensors")
torch.testing.assert_close(download_weights(network), weights)
"""


class Refusing(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        self.send_error(403)


@pytest.mark.slow
def test_behind_a_refusing_proxy_the_cache_serves_or_the_error_is_one_line(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        Thread(target=proxy.serve_forever, daemon=True).start()
        address = f"127.0.0.1:{proxy.server_port}"
        environment = {
            name: value
            for name, value in os.environ.items()
            if not (name.lower().endswith("_proxy") or name.startswith("HF_"))
        }
        environment |= {"HTTPS_PROXY": f"http://{address}", "HF_ENDPOINT": f"https://{address}"}
        environment |= {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        command = [sys.executable, "-c", PROGRAM, tmp_path]
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
        proxy.shutdown()
    assert run.returncode == 0, run.stderr
    assert run.stdout.count("could not be downloaded: 403") == 2, run.stdout
