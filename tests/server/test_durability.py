"""What a restart keeps, and what it refuses."""

import os
import random
import resource
import shutil
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import MIB, SOAK, add, eventually, figure, refused, store, zeros

from support.server import Server, StartFailed

TABLE = np.arange(12, dtype="f4").reshape(4, 3)
SYNCS = "tensorops_sync_duration_seconds_count"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def everything(client):
    reply = client.execute(outputs=client.names())
    return {k: (v.dtype, v.shape, v.tobytes(), reply.versions[k]) for k, v in reply.outputs.items()}


@pytest.mark.parametrize("checkpoint_size", ["1KiB", "1GiB"])
@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_every_form_of_write_survives_a_restart(start, checkpoint_size, end):
    server = start("--checkpoint-size", checkpoint_size)
    client, rng = server.client(), np.random.default_rng(3)
    for name, array in {"@small": TABLE, "@empty": TABLE[:0], "@scalar": 7, "@gone": TABLE}.items():
        client.upload(name, array)
    client.upload("@../a/\n\0b", TABLE)
    client.delete("@gone")
    client.execute(**zeros("@large", [40960, 128]))
    # In turn: the tensor's file anew, a spill, several patches, and one.
    for rows in (30000, 10000, 3000, 1):
        client.execute(**add("@large", rng.choice(40960, rows, replace=False), rng.integers(1, 99)))
    client.upload("@small", TABLE.T, overwrite=True)
    client.execute(**add("@small", [2, 0, 2], np.float32(1)))
    before = everything(client)
    client.upload("@ephemeral", TABLE, ephemeral=True)
    end(server)
    assert everything(server.start().client()) == before


def test_ids_and_versions_hold_across_a_crash(server):
    client = server.client()
    client.upload("@t", TABLE)
    write = add("@t", [0], np.float32(1), request_id="a")
    first = client.execute(**write)
    ephemeral = client.upload("@e", TABLE, ephemeral=True).versions["@e"]
    server.kill()
    client = server.start().client()
    repeat = client.execute(**write)
    assert (repeat.replayed, repeat.versions) == (True, first.versions)
    assert client.download("@t")[0, 0] == 1
    assert client.upload("@e", TABLE, ephemeral=True).versions["@e"] > ephemeral


def test_an_id_is_forgotten_after_its_lifetime(start):
    client = start("--request-id-lifetime", "100ms").client()
    client.execute(**zeros("@n", [1]))
    write = add("@n", [0], 1, request_id="a")
    client.execute(**write)
    eventually(lambda: not client.execute(**write).replayed)
    assert client.download("@n") == [2]


def test_a_small_update_journals_only_its_bytes(start):
    server = start(metrics="127.0.0.1:0")
    client = server.client()
    client.execute(**zeros("@t", [MIB]))
    client.execute(**add("@t", [5, MIB - 1, 5], 1))
    assert 16 <= server.metrics()["tensorops_journal_bytes"] <= 64


def test_checkpoints_bound_the_journal_and_old_files_go(start):
    server = start("--checkpoint-size", "256KiB")
    client = server.client()
    for _ in range(3):
        client.execute(**zeros("@t", [1024, 128]))
    for _ in range(200):
        client.execute(**add("@t", range(0, 1024, 8), 1))
    server.stop()
    assert (server.data_dir / "journal.db").stat().st_size < 3 * MIB
    assert len(list((server.data_dir / "tensors").iterdir())) == 1


def test_writers_of_one_tensor_share_syncs(start):
    server = start(metrics="127.0.0.1:0")
    client = server.client()
    client.execute(**zeros("@n", [1]))
    before = server.metrics()[SYNCS]
    # Its long run keeps the lock while the others line up.
    noise = {"fill": {"dtype": "DTYPE_F32", "shape": [16 * MIB], "normal": {"stddev": 1}}}
    slow = add("@n", [0], 1)
    slow["steps"] = [*({**noise, "results": [f"x{i}"]} for i in range(4)), *slow["steps"]]
    with ThreadPoolExecutor(17) as pool:
        writes = [
            pool.submit(client.execute, **fields) for fields in [slow] + [add("@n", [0], 1)] * 16
        ]
    assert len({write.result().versions["@n"] for write in writes}) == 17
    assert client.download("@n") == [17]
    assert server.metrics()[SYNCS] - before < 17


def test_the_folder_is_private_and_locked(start, server):
    server.client().upload("@t", np.zeros(MIB))
    for path in [server.data_dir, *server.data_dir.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    with pytest.raises(StartFailed, match="in use by another server"):
        start()


def test_a_folder_of_format_1_opens(start, tmp_path):
    shutil.copytree(Path(__file__).parent / "format1", tmp_path / "data")
    client = start().client()
    assert client.names() == ["@checkpointed", "@empty", "@patched"]
    checkpointed = np.arange(600, dtype="i4").reshape(200, 3)
    checkpointed[7] += 100
    np.testing.assert_array_equal(client.download("@checkpointed"), checkpointed)
    np.testing.assert_array_equal(client.download("@patched"), np.float32([1.5, 4.5, -3]))
    assert client.download("@empty").shape == (0, 2)


def test_too_little_memory_for_the_folder_is_named(start, server):
    server.client().execute(**zeros("@t", [MIB]))
    server.stop()
    with pytest.raises(StartFailed, match="raise --memory-limit"):
        start("--memory-limit", "4MiB")


def fill_folder(server, end):
    """Leaves tensors in files, in patches and in both, and returns them."""
    client, rng = server.client(), np.random.default_rng(4)
    client.upload("@file", rng.integers(0, 99, (80, 1024)))
    client.upload("@patch", rng.integers(0, 99, (40, 100)))
    for i in range(10):
        client.execute(**add("@file" if i % 2 else "@patch", [i], 1, request_id=str(i)))
    expected = everything(client)
    end(server)
    (server.data_dir / "reserve").unlink()
    return expected


def assert_refused_untouched(server, name):
    before = contents(server.data_dir)
    with pytest.raises(StartFailed, match=name):
        server.start()
    assert contents(server.data_dir) == before


def flip(path, offset, bit=0):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1 << bit
    path.write_bytes(data)


DAMAGES = {
    "halved": lambda path: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path: os.truncate(path, 0),
    "removed": Path.unlink,
    "flipped": lambda path: flip(path, path.stat().st_size * 2 // 3),
}


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize(
    ("pattern", "end"),
    [
        ("head", Server.stop),
        ("journal.db", Server.stop),
        ("journal.db-wal", Server.kill),
        ("tensors/*", Server.kill),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, pattern, end, damage):
    with Server(tmp_path / "data") as server:
        fill_folder(server, end)
        (path,) = server.data_dir.glob(pattern)
        original = path.read_bytes()
        if (pattern, damage) == ("journal.db", "flipped"):
            flip(path, original.index(b"@patch"))
        else:
            DAMAGES[damage](path)
        assert_refused_untouched(server, f"{path}.* is damaged")
        path.write_bytes(original)
        assert server.start().client().names() == ["@file", "@patch"]


@pytest.mark.parametrize("table", ["tensors", "patches", "requests"])
def test_a_lost_row_is_refused(tmp_path, table):
    server = Server(tmp_path / "data").start()
    fill_folder(server, Server.stop)
    database = sqlite3.connect(server.data_dir / "journal.db")
    database.execute(f"DELETE FROM {table} WHERE checksum = (SELECT max(checksum) FROM {table})")
    database.commit()
    database.close()
    assert_refused_untouched(server, "journal.db is damaged: rows are missing")


def test_a_newer_format_is_refused(tmp_path):
    server = Server(tmp_path / "data").start()
    fill_folder(server, Server.kill)
    flip(server.data_dir / "head", 8, bit=1)
    assert_refused_untouched(server, "has format 3, which is newer")


@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_random_damage_never_gives_wrong_data(tmp_path, end):
    server = Server(tmp_path / "data").start()
    expected, rng = fill_folder(server, end), random.Random(5)
    files, rounds, refusals = contents(server.data_dir), 500 if SOAK else 15, 0
    for _ in range(rounds):
        for path, data in files.items():
            path.write_bytes(data)
        path = rng.choice(sorted(files))
        offset = rng.randrange(len(files[path]))
        if rng.random() < 0.25:
            os.truncate(path, offset)
        else:
            flip(path, offset, rng.randrange(8))
        damaged = contents(server.data_dir)
        try:
            with server:
                assert everything(server.client()) == expected, (path, offset)
        except StartFailed as failure:
            assert str(server.data_dir) in str(failure)
            assert contents(server.data_dir) == damaged, (path, offset)
            refusals += 1
    assert refusals > 0
    figure(f"of {rounds} damaged folders, {refusals} were refused and the rest were intact")


def limit_file_size(server, size):
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.parametrize(
    "write",
    [
        add("@t", range(1000), 1, request_id="a"),
        add("@t", range(10000), 1, request_id="a"),
        add("@t", range(30000), 1, request_id="a"),
        zeros("@new", [MIB], request_id="a"),
    ],
    ids=["patch", "spill", "rewrite", "new"],
)
def test_a_write_that_does_not_fit_the_disk_changes_nothing(server, write):
    client = server.client()
    client.execute(**zeros("@t", [32768, 128]))
    before, files = everything(client), set(contents(server.data_dir))
    limit_file_size(server, MIB // 2)
    with refused("RESOURCE_EXHAUSTED", "the disk is full"):
        client.execute(**write)
    assert (everything(client), set(contents(server.data_dir))) == (before, files)
    limit_file_size(server, resource.RLIM_INFINITY)
    client.execute(**add("@t", [32767], 5))
    before = everything(client)
    server.kill()
    client = server.start().client()
    assert everything(client) == before
    assert not client.execute(**write).replayed


def test_a_full_disk_still_serves_reads_and_deletes(start, small_disk):
    server = start(prefix=small_disk)
    client, rows = server.client(), np.ones((16, 128), "i8")
    client.execute(**zeros("@spare", [MIB // 2]))
    client.execute(**store("@t", rows))
    written = 1
    with refused("RESOURCE_EXHAUSTED", "the disk is full"):
        for _ in range(10000):
            client.execute(**add("@t", range(16), 1))
            written += 1
    np.testing.assert_array_equal(client.download("@t"), rows * written)
    server.kill()
    client = server.start().client()
    np.testing.assert_array_equal(client.download("@t"), rows * written)
    client.delete("@spare")
    client.execute(**add("@t", range(16), 1))
    np.testing.assert_array_equal(client.download("@t"), rows * (written + 1))
