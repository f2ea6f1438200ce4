from datetime import datetime
from unittest.mock import Mock

import pytest

from fsl.config.overrides import resolve
from fsl.engine import run_folder
from fsl.engine.run_folder import RunFolder
from fsl.errors import RunError


def test_a_folder_is_held_by_one_run_at_a_time(tmp_path):
    settings = resolve({"out": tmp_path})

    with RunFolder.open(settings, "train"), pytest.raises(RunError, match="Another fsl is running"):
        RunFolder.open(settings, "train").__enter__()
    with RunFolder.open(settings, "train") as folder:
        assert folder.result() is None


def test_runs_started_in_the_same_second_get_folders_of_their_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(run_folder, "datetime", Mock(now=lambda: datetime(2025, 1, 1)))

    with (
        RunFolder.open(resolve({"seed": 0}), "train") as one,
        RunFolder.open(resolve({"seed": 1}), "train") as other,
    ):
        assert set((tmp_path / "runs").iterdir()) == {one.path, other.path}
        assert one.path != other.path
