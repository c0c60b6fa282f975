import json
from pathlib import Path

import h5py
import pytest


@pytest.fixture
def rows(command):
    command("generate classification --rows 20000 --features 8 --classes 3 --noise 0.3 -o rows.csv")


@pytest.fixture
def manifests():
    """Gives the manifests of the checkpoints in the folders of a pattern, oldest first."""
    return lambda folders: sorted(Path().glob(f"{folders}/checkpoint-*/manifest.h5"))


@pytest.fixture
def newest(manifests):
    """Gives a record of the newest checkpoint in a folder that no job is using."""

    def read(folder, record):
        with h5py.File(manifests(folder)[-1]) as manifest:
            return json.loads(manifest.attrs[record])

    return read
