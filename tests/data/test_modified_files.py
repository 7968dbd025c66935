"""Large data files that are modified while they are being read."""

import io
import os
import pickle
import sys
from pathlib import Path

import lmdb
import numpy as np
import pytest
from helpers import assert_same_state, only, read, run
from PIL import Image

from lightning_wgants.errors import RunError
from lightning_wgants.readers import source
from lightning_wgants.readers.arrays import read_array

ROWS = np.random.default_rng(0).normal(size=(3001, 5))
PATH = Path("rows.npy")
FIT_SCRIPT = """
import os, sys
import numpy as np
from lightning import Callback
from lightning_wgants.cli import main
from lightning_wgants.readers import source

class Overwrite(Callback):
    def on_train_batch_end(self, trainer, *_):
        if trainer.global_step == 3 and trainer.is_global_zero and "ROW_COUNT" in os.environ:
            np.save("rows.npy", np.ones((int(os.environ["ROW_COUNT"]), 5)))

if __name__ == "__main__":
    source.IN_MEMORY_BYTES = 0
    main(["fit", *sys.argv[1:]])
"""
LSUN_SCRIPT = """
import os, sys
from pathlib import Path
import numpy as np
from lightning_wgants.readers.lsun import LSUNStore

if sys.argv[1] == "after opening":
    store = LSUNStore(Path("lsun"), (8, 8))
os.truncate("lsun/data.mdb", 5 * 4096)
if sys.argv[1] == "before opening":
    store = LSUNStore(Path("lsun"), (8, 8))
store[np.arange(len(store))]
"""


@pytest.fixture(autouse=True)
def read_on_demand(monkeypatch):
    monkeypatch.setattr(source, "IN_MEMORY_BYTES", 0)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("shape", "dtype"), [((3001,), "<f4"), ((3001, 5), ">f8"), ((41, 3, 20, 30), "<i2")])
def test_on_demand_reads_match_numpy(shape, dtype, order):
    random = np.random.default_rng(0)
    expected = random.integers(-999, 999, shape).astype(dtype, order=order)
    np.save(PATH, expected)
    data = read_array(PATH, layout="rows").data
    indices = np.concatenate([random.integers(len(expected), size=50), [0, 0, len(expected) - 1]])
    for store in (data, pickle.loads(pickle.dumps(data))):
        np.testing.assert_array_equal(store[indices], expected[indices].reshape(len(indices), -1))


def test_nan_in_large_file_is_located():
    rows = ROWS.copy()
    rows[2999, 1] = np.nan
    np.save(PATH, rows)
    with pytest.raises(ValueError, match="NaN, first in sample 2999"):
        read_array(PATH)


def test_in_place_edit_with_equal_size_and_mtime_raises():
    np.save(PATH, ROWS)
    status = PATH.stat()
    data = read_array(PATH).data
    np.load(PATH, mmap_mode="r+")[7, 0] = 99
    os.utime(PATH, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(RunError, match=r"rows\.npy was modified"):
        data[np.array([7])]


def test_touching_or_atomically_replacing_file_has_no_effect():
    np.save(PATH, ROWS)
    data = read_array(PATH).data
    PATH.touch()
    np.save("new.npy", np.zeros(3))
    Path("new.npy").replace(PATH)
    np.testing.assert_array_equal(data[np.arange(len(ROWS))], ROWS)


@pytest.mark.parametrize(("row_count", "worker_count", "device_count"), [(10, 0, 1), (3001, 1, 1), (10, 0, 2)])
def test_overwritten_file_stops_fit_and_saves_progress(row_count, worker_count, device_count):
    np.save(PATH, ROWS)
    Path("overwrite.py").write_text(FIT_SCRIPT)
    command = [sys.executable, "overwrite.py", "--config=array/wgan_ts", "--data.path=rows.npy", "--model.width=4"]
    command += ["--data.batch_size=8", "--data.allow_copies=true", f"--data.num_workers={worker_count}"]
    command += ["--trainer.max_steps=12", "--trainer.limit_val_batches=0", "--trainer.callbacks=overwrite.Overwrite"]
    command += ["--trainer.accelerator=cpu", f"--trainer.devices={device_count}"]
    output = run(*command, status=1, ROW_COUNT=str(row_count))
    assert f"error: {PATH.absolute()} was modified" in output
    checkpoint_path = only("runs/*/last.ckpt")
    assert 3 <= read(checkpoint_path)["global_step"] < 12
    if device_count == 1:
        assert "Traceback" not in output
    if (worker_count, device_count) == (0, 1):
        np.save(PATH, ROWS)
        run(*command, f"--ckpt_path={checkpoint_path}")
        run(*command, "--trainer.default_root_dir=uninterrupted")
        assert_same_state(read(checkpoint_path)["state_dict"], read(only("uninterrupted/*/last.ckpt"))["state_dict"])


@pytest.mark.parametrize(("time", "message"), [("before opening", "is truncated"), ("after opening", "was modified")])
def test_truncated_lsun_database_raises(time, message):
    with lmdb.open("lsun") as database, database.begin(write=True) as transaction:
        for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(20, 48, 48, 3), dtype=np.uint8)):
            encoded = io.BytesIO()
            Image.fromarray(pixels).save(encoded, "PNG")
            transaction.put(b"%040d" % index, encoded.getvalue())
    assert f"data.mdb {message}" in run(sys.executable, "-c", LSUN_SCRIPT, time, status=1)
