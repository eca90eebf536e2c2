"""Folders that the release of format 1 wrote. Every later release must open them whole."""

import shutil
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from folders import DAMAGES, assert_refused_untouched, contents, verify
from helpers import add

from support.server import Server, StartFailed

HERE = Path(__file__).parent

# The archived folder was made by uploading these tensors, making these writes, and then kill -9.
# The first write is a spill, and the others are patches that no checkpoint has reached. The
# server's clock was a century ahead, so that the ids do not expire.
UPLOADS = {
    "@spilled": np.arange(20480)[:, None] % 7 + np.zeros(128, "i8"),
    "@patched": np.arange(200_000, dtype="f4").reshape(-1, 4) % 256,
    "@never in a file": np.array([True, False, True]),
}
WRITES = {
    "spill": ("@spilled", range(0, 18000, 2), np.int64(100)),
    "over the spill": ("@spilled", [2, 3], np.int64(1000)),
    "patch": ("@patched", [49_999, 0, 0], np.float32(0.5)),
}
VERSIONS = {
    "@spilled": 4952784748791472,
    "@never in a file": 4952784748791468,
    "@patched": 4952784748791474,
}


@pytest.fixture
def old_server(tmp_path):
    """Not started yet."""
    shutil.unpack_archive(HERE / "format1-killed.tar.xz", tmp_path)
    return Server(tmp_path / "data")


def test_a_folder_that_was_stopped_opens(start, tmp_path):
    shutil.copytree(HERE / "format1", tmp_path / "data")
    client = start().client()
    assert client.names() == ["@checkpointed", "@empty", "@patched"]
    checkpointed = np.arange(600, dtype="i4").reshape(200, 3)
    checkpointed[7] += 100
    np.testing.assert_array_equal(client.download("@checkpointed"), checkpointed)
    np.testing.assert_array_equal(client.download("@patched"), np.float32([1.5, 4.5, -3]))
    assert client.download("@empty").shape == (0, 2)


def test_a_folder_that_was_killed_keeps_its_writes_versions_and_ids(old_server):
    expected = {name: array.copy() for name, array in UPLOADS.items()}
    for name, ids, amount in WRITES.values():
        np.add.at(expected[name], list(ids), amount)
    before = contents(old_server.data_dir)
    assert "is sound: format 1, 3 tensors" in verify(old_server).stdout
    assert contents(old_server.data_dir) == before
    for _ in "migrating", "migrated":
        with old_server:
            client = old_server.client()
            for request_id, write in WRITES.items():
                assert client.execute(**add(*write, request_id=request_id)).replayed
            reply = client.execute(outputs=client.names())
            assert reply.versions == VERSIONS
            for name, array in expected.items():
                np.testing.assert_array_equal(reply.outputs[name], array)
            assert client.upload("@new", 1, ephemeral=True).versions["@new"] > max(
                VERSIONS.values()
            )
        assert not {"journal.db", "journal.db-wal", "tensors"} & {
            path.name for path in old_server.data_dir.iterdir()
        }


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("which", ["log", "tensor", "spill"])
def test_a_damaged_folder_is_not_migrated(old_server, which, damage):
    _, spill, tensor = sorted(old_server.data_dir.glob("tensors/*"), key=lambda p: p.stat().st_size)
    path = {"log": old_server.data_dir / "journal.db-wal", "tensor": tensor, "spill": spill}[which]
    DAMAGES[damage](path)
    assert_refused_untouched(old_server, f"{str(path).removesuffix('-wal')}.* is damaged")


@pytest.mark.parametrize("table", ["tensors", "patches", "requests"])
def test_a_lost_row_is_refused(old_server, table):
    database = sqlite3.connect(old_server.data_dir / "journal.db")
    database.execute(f"DELETE FROM {table} WHERE checksum = (SELECT max(checksum) FROM {table})")
    database.commit()
    database.close()
    assert_refused_untouched(old_server, "journal.db is damaged: rows are missing")


def test_the_users_own_files_in_the_folder_stay(old_server):
    own = [old_server.data_dir / name for name in ("data/train.csv", "tensors/notes/a.txt")]
    for path in own:
        path.parent.mkdir()
        path.write_text("mine")
    in_the_way = old_server.data_dir / "data/17.bin"
    in_the_way.write_text("mine")
    with pytest.raises(StartFailed, match=f"{in_the_way} is not the server's"):
        old_server.start()
    in_the_way.unlink()
    with old_server:
        assert old_server.client().names() == sorted(UPLOADS)
    assert [path.read_text() for path in own] == ["mine", "mine"]
