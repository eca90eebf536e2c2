"""What a restart keeps, and what it refuses."""

import contextlib
import functools
import os
import random
import resource
import stat
import subprocess

import numpy as np
import pytest
from folders import DAMAGES, assert_refused_untouched, contents, everything, flip, verify
from helpers import MIB, SOAK, add, eventually, figure, refused, store, zeros

from support.grpc_client import message_class
from support.server import Refused, Server, StartFailed

TABLE = np.arange(12, dtype="f4").reshape(4, 3)
WRITTEN = "tensorops_disk_written_bytes_total"
SYNCS = "tensorops_sync_duration_seconds_count"


@pytest.mark.parametrize("checkpoint_size", ["1KiB", "1GiB"])
@pytest.mark.parametrize("end", [Server.stop, Server.kill])
def test_every_form_of_write_survives_a_restart(start, checkpoint_size, end):
    server = start("--checkpoint-size", checkpoint_size)
    client, rng = server.client(), np.random.default_rng(3)
    for name, array in {"@small": TABLE, "@empty": TABLE[:0], "@scalar": 7, "@gone": TABLE}.items():
        client.upload(name, array)
    client.upload("@../a/\n\0b", TABLE)
    client.delete("@gone")
    client.execute(**zeros("@large", [81920, 128]))
    # In turn: new extents, a spill, a record of several frames, and a small one.
    for rows in (50000, 34000, 6000, 1):
        client.execute(**add("@large", rng.choice(81920, rows, replace=False), rng.integers(1, 99)))
    client.upload("@small", TABLE.T, overwrite=True)
    client.execute(**add("@small", [2, 0, 2], np.float32(1)))
    before = everything(client)
    client.upload("@ephemeral", TABLE, ephemeral=True)
    end(server)
    assert everything(server.start().client()) == before


def test_a_long_log_of_large_frames_is_replayed(start):
    server = start("--checkpoint-size", "1GiB")
    client = server.client()
    client.execute(**zeros("@t", [8192, 128]))
    for _ in range(30):
        client.execute(**add("@t", range(3000), 1))
    server.kill()
    assert server.start().client().download("@t")[[0, 2999, 3000], 127].tolist() == [30, 30, 0]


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


def folder_bytes(folder):
    with contextlib.suppress(FileNotFoundError):  # A checkpoint may remove a file meanwhile.
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return folder_bytes(folder)


def test_zeros_take_no_disk_and_a_small_update_takes_one_block(start):
    server = start(metrics="127.0.0.1:0")
    client = server.client()
    client.execute(**zeros("@t", [16 * MIB]))
    assert not list((server.data_dir / "data").iterdir())
    before = server.metrics()
    client.execute(**add("@t", [5, MIB - 1, 5], 1))
    after = server.metrics()
    assert (after[WRITTEN] - before[WRITTEN], after[SYNCS] - before[SYNCS]) == (4096, 1)


def test_checkpoints_keep_the_folder_small(start):
    server = start("--checkpoint-size", "256KiB")
    client = server.client()
    for _ in range(3):
        client.upload("@t", np.ones((4096, 128), "i8"))
    for _ in range(400):
        client.execute(**add("@t", range(0, 4096, 32), 1))
    # The tensor has 4 MiB, and 60 MiB were written to it.
    eventually(lambda: folder_bytes(server.data_dir) < 32 * MIB)
    server.kill()
    assert server.start().client().download("@t")[[0, 1], 0].tolist() == [401, 1]


def test_the_folder_is_private_and_locked(start, server):
    server.client().upload("@t", np.zeros(MIB))
    for path in [server.data_dir, *server.data_dir.rglob("*")]:
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600), path
    with pytest.raises(StartFailed, match="in use by another server"):
        start()


@pytest.mark.parametrize("name", ["data/17.bin", "log/today.txt", "manifest"])
def test_another_programs_file_under_one_of_our_names_is_left_alone(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(StartFailed, match=r"a --data-dir of its own|move it elsewhere"):
        Server(tmp_path).start()
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_too_little_memory_for_the_folder_is_named(start, server):
    server.client().execute(**zeros("@t", [MIB]))
    server.stop()
    with pytest.raises(StartFailed, match="raise --memory-limit"):
        start("--memory-limit", "4MiB")


def fill_folder(server, end):
    """Leaves tensors in extents, in the log and in both, and returns them."""
    client, rng = server.client(), np.random.default_rng(4)
    client.upload("@extents", rng.integers(0, 99, (300, 1024)))
    client.upload("@logged", rng.integers(0, 99, (40, 100)))
    for i in range(100):
        client.execute(**add("@extents" if i % 2 else "@logged", [i % 40], 1, request_id=str(i)))
    expected = everything(client)
    end(server)
    for path in server.data_dir.glob("reserve*"):
        path.unlink()
    return expected


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["head", "manifest", "log/1.log", "data/1.bin"])
def test_a_damaged_file_is_refused_by_name(tmp_path, name, damage):
    with Server(tmp_path / "data") as server:
        fill_folder(server, Server.kill)
        path = server.data_dir / name
        original = path.read_bytes()
        DAMAGES[damage](path)
        # With no frame left to go by, the log's folder is named.
        assert_refused_untouched(server, f"({path}|{server.data_dir}/log) is damaged")
        path.write_bytes(original)
        assert "is sound: format 2, 2 tensors, 2489600 bytes" in verify(server).stdout
        assert server.start().client().names() == ["@extents", "@logged"]
        assert "in use by another server" in verify(server).stderr


def test_a_torn_last_write_is_dropped_but_a_damaged_one_is_refused(server):
    client = server.client()
    client.upload("@t", TABLE)
    head, log = server.data_dir / "head", server.data_dir / "log/1.log"
    head_before = head.read_bytes()
    client.upload("@last", np.arange(100))
    server.kill()
    flip(log, log.read_bytes().rindex(b"@last"))
    assert_refused_untouched(server, "1.log is damaged: the log ends at")
    # The head is as it would be if the power had failed during that write.
    head.write_bytes(head_before)
    assert server.start().client().names() == ["@t"]


def test_damage_before_a_good_write_is_refused_whatever_the_head_says(server):
    head, log = server.data_dir / "head", server.data_dir / "log/1.log"
    head_before = head.read_bytes()
    for name in "@first", "@second":
        server.client().upload(name, TABLE)
    server.kill()
    head.write_bytes(head_before)
    original = log.read_bytes()
    flip(log, original.index(b"@first"))
    assert_refused_untouched(server, "1.log is damaged: the log has a gap")
    log.write_bytes(original)
    assert server.start().client().names() == ["@first", "@second"]


def test_a_newer_format_is_refused(tmp_path):
    server = Server(tmp_path / "data").start()
    fill_folder(server, Server.kill)
    flip(server.data_dir / "head", 8)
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
        add("@t", range(4000), 1, request_id="a"),
        add("@t", range(34000), 1, request_id="a"),
        add("@t", range(50000), 1, request_id="a"),
        store("@new", np.ones(MIB), request_id="a"),
    ],
    ids=["patch", "spill", "rewrite", "new"],
)
def test_a_write_that_does_not_fit_the_disk_changes_nothing(server, write):
    client = server.client()
    client.execute(**zeros("@t", [81920, 128]))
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


def once_there_is_room(write):
    """A checkpoint can take the space that a delete has freed, until it has freed the log."""

    def fits():
        try:
            write()
        except Refused as error:
            assert (error.cause, error.outcome) == ("CAUSE_DISK_FULL", "OUTCOME_NOT_APPLIED")
            return False
        return True

    eventually(fits)


def test_a_full_disk_still_serves_reads_and_deletes(start, small_disk):
    server = start(prefix=small_disk)
    client, rows = server.client(), np.ones((16, 128), "i8")
    client.upload("@spare", np.ones(MIB * 3 // 8, "i8"))
    client.execute(**store("@t", rows))
    written = 1
    with refused("RESOURCE_EXHAUSTED", "the disk is full"):
        for i in range(10000):
            client.execute(**add("@t", range(16), 1))
            written += 1
            client.upload(f"@more{i}", rows)
    np.testing.assert_array_equal(client.download("@t"), rows * written)
    server.kill()
    client = server.start().client()
    np.testing.assert_array_equal(client.download("@t"), rows * written)
    client.delete("@spare")
    once_there_is_room(lambda: client.execute(**add("@t", range(16), 1)))
    np.testing.assert_array_equal(client.download("@t"), rows * (written + 1))


def test_deletes_free_space_however_often_another_program_takes_it(start, small_disk, tmp_path):
    def fill_disk():
        script = 'cat /dev/zero >>"$1"; df --output=avail "$1"'
        command = [*small_disk, "sh", "-c", script, "sh", tmp_path / "other"]
        assert subprocess.run(command, capture_output=True).stdout.split()[1] == b"0"

    server = start(prefix=small_disk)
    for name in "@a", "@b", "@c":
        server.client().upload(name, np.ones(MIB * 3 // 8, "i8"))
    for name in "@a", "@b":
        for _ in range(3):
            fill_disk()
            server.kill()
            with contextlib.suppress(Refused):
                server.start().client().execute(**add("@c", [0], 1))
        fill_disk()
        server.client().delete(name)
        once_there_is_room(lambda: server.client().execute(**add("@c", [1], 1)))
    assert server.client().download("@c")[1] == 3


def test_a_snapshot_can_be_deleted_after_other_deletes_have_used_their_reserve(start, small_disk):
    def change(**fields):
        request = message_class("ChangeCatalogRequest")(**fields)
        path = "/tensorops.v1.TensorOps/ChangeCatalog"
        client.call("unary_unary", path, "ChangeCatalogResponse", request)

    client, names = start(prefix=small_disk).client(), [f"@{i}" for i in range(2000)]
    steps = [{"copy": {"operand": "x"}, "results": [name]} for name in names]
    for first in 0, 1000:
        client.execute(inputs={"x": np.ones(512)}, steps=steps[first : first + 1000])
    change(create_snapshot={"name": "s"})
    with refused("RESOURCE_EXHAUSTED", "the disk is full"):
        for i in range(1000):
            client.upload(f"@more{i}", np.ones(1 << 14))
    with contextlib.suppress(Refused):
        for name in names:
            client.delete(name)
    change(delete_snapshot={"name": "s"})
    while page := client.names():
        for name in page:
            once_there_is_room(functools.partial(client.delete, name))
    once_there_is_room(lambda: client.upload("@new", np.ones(1 << 14)))
