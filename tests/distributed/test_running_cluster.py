import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from fsl.distributed.cluster import local_only
from tests.engine.helpers import PAGES, SMALL

pytestmark = [pytest.mark.ray, pytest.mark.slow]

# No embedded Ray has so many, so a run that gets them has used this cluster.
CPUS = os.cpu_count() + 1


@pytest.fixture
def head(monkeypatch):
    """`ray start` on loopback, with a temporary folder of its own, where it leaves its address."""
    command = [sys.executable, "-m", "ray.scripts.scripts", "start", "--head", "--block"]
    command += ["--port=0", f"--num-cpus={CPUS}", '--resources={"TPU": 0}']
    command += ["--include-dashboard=false", "--disable-usage-stats"]
    # Not tmp_path: the names of Ray's Unix sockets must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        monkeypatch.delenv("RAY_ADDRESS")
        with local_only():
            process = psutil.Popen(command, stdin=subprocess.DEVNULL)
            try:
                address = Path(folder, "ray", "ray_current_cluster")
                while not (address.exists() and address.read_text()):
                    with pytest.raises(psutil.TimeoutExpired):
                        process.wait(0.5)
                yield process, address.read_text().strip()
            finally:
                with suppress(psutil.NoSuchProcess):
                    for started in [*process.children(recursive=True), process]:
                        with suppress(psutil.NoSuchProcess):
                            started.kill()
                process.wait()


def test_a_running_cluster_is_used_and_left_running(head, tiny_encoder, tmp_path):
    process, address = head
    words = [*SMALL, *PAGES, f"encoder={tiny_encoder}", "workers=1", f"out={tmp_path}"]

    ran = subprocess.run(
        [sys.executable, "-m", "fsl.train", *words], capture_output=True, text=True, timeout=900
    )

    assert ran.returncode == 0, ran.stderr
    assert json.loads(ran.stdout)["f1"] > 0
    assert f"Using the Ray cluster at {address}." in ran.stderr
    assert f"1 worker(s) with {CPUS} CPU" in ran.stderr
    assert process.poll() is None
