"""Backups of one instant, incremental ones, their format, and restores that are all or nothing."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from proxy import Proxy

import tensorops
from support.pages import blocks_of, run_script
from support.server import Server

FORMAT_1 = Path(__file__).parent / "backup-format1"


@pytest.fixture
def server(own_server):
    """These tests back up all of a server, so none shares one."""
    return own_server


@pytest.fixture
def client(server):
    return tensorops.connect(server.address)


def contents(client):
    return {
        t.name: (t.dtype, t.shape, np.asarray(t).tobytes(), t.attrs.asdict(), t.ephemeral)
        for t in client.tensors()
    }


def delete_all(client):
    for name in client:
        client.delete(name)


def bytes_in(folder):
    return sum(file.stat().st_size for file in folder.iterdir())


def create_many(client, arrays, **options):
    with client.batch(**options) as batch:
        for name, array in arrays.items():
            batch.copy(array, out=name)


def test_a_backup_is_of_one_instant(cli, client):
    pair = [client.create(name, shape=2**20, dtype="int64") for name in "ab"]
    stop = threading.Event()

    def write():
        while not stop.is_set():
            with client.batch() as batch:
                for tensor in pair:
                    batch.put(tensor, [0, 2**20 - 1], 1, combiner="add")

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        try:
            cli("backup", "full")
            cli("backup", "later", "--since", "full")
        finally:
            stop.set()
        writing.result()
    counts = []
    for folder in "full", "later":
        cli("restore", folder, "--overwrite")
        [count] = {int(tensor[end]) for tensor in pair for end in (0, -1)}
        counts.append(count)
    assert counts[0] < counts[1]


def test_a_server_whose_memory_is_nearly_full_backs_up_and_restores(cli, tmp_path):
    limit = 256 << 20
    with Server(tmp_path / "full", "--memory-limit", str(limit)) as server:
        cli.address = server.address
        client = tensorops.connect(server.address)
        table = client.create("t", shape=(int(0.95 * limit) // 1024, 256), uniform=(0, 1))
        ids = np.arange(0, len(table), 997)
        rows = table[ids]
        cli("backup", "saved")
        table[ids] = -1
        cli("restore", "saved", "--overwrite")
        assert np.array_equal(table[ids], rows)


@pytest.mark.parametrize("row_bytes", [256, 260, 1500])
def test_an_incremental_backup_holds_little_more_than_the_changed_rows(cli, client, row_bytes):
    random = np.random.default_rng(row_bytes)
    array = random.integers(0, 255, (5000, row_bytes), "u1")
    table = client.create("t", array)
    cli("backup", "full")
    ids = random.choice(len(array), len(array) // 100, replace=False)
    table[ids] = array[ids] = 255
    cli("backup", "later", "--since", "full")
    assert bytes_in(cli.folder / "later") < 0.025 * bytes_in(cli.folder / "full")
    client.delete(table)
    cli("restore", "later")
    assert np.array_equal(table, array)


def test_an_incremental_backup_of_many_tensors_lists_only_those_that_changed(cli, client):
    create_many(client, {f"t{number}": np.full(64, number, "f4") for number in range(500)})
    cli("backup", "full")
    for number in range(0, 500, 100):
        client[f"t{number}"][:] = -1
    cli("backup", "later", "--since", "full")
    assert bytes_in(cli.folder / "later") < 0.025 * bytes_in(cli.folder / "full")


def test_each_link_of_a_chain_restores_its_own_moment(cli, client):
    random = np.random.default_rng(1)

    def noise(*shape):
        return random.integers(1, 256, shape, "u1")

    large, small = client.create("large", noise(2500, 1001)), client.create("small", noise(9))
    changes = [
        lambda: client.create("scalar", 1.5, ephemeral=True),
        lambda: large.append(noise(700, 1001)),
        lambda: large.resize(1100),
        lambda: large.resize(2600),
        lambda: large.write(random.choice(2600, 300), noise(300, 1001)),
        lambda: small.attrs.update(step=2**70, tags=["ü"]),
        lambda: None,
        lambda: client.rename({"large": "small", "small": "large"}),
        lambda: client.delete("small"),
        lambda: client.create("small", shape=(3000, 100)),
        lambda: client.create("scalar", 1.5, overwrite=True),
        lambda: client.create("large", shape=(0, 2), overwrite=True),
        lambda: delete_all(client),
    ]
    moments = []
    for number, change in enumerate(changes):
        change()
        moments.append(contents(client))
        cli("backup", f"made/{number}", *(["--since", f"made/{number - 1}/"] if number else []))
    (cli.folder / "made").rename(cli.folder / "moved")
    for number, moment in enumerate(moments):
        delete_all(client)
        cli("restore", f"moved/{number}")
        assert contents(client) == moment, number


def flip_last_byte(path):
    content = bytearray(path.read_bytes())
    content[-1] ^= 1
    path.write_bytes(content)


def replace_with_another(folder):
    shutil.rmtree(folder / "first")
    shutil.copytree(FORMAT_1, folder / "first")


@pytest.mark.parametrize(
    ("damage", "code", "message"),
    [
        (lambda folder: shutil.rmtree(folder / "first"), 3, "first is not a whole backup"),
        (lambda folder: shutil.rmtree(folder / "second"), 3, "second is not a whole backup"),
        (replace_with_another, 2, "first, but that is now another backup"),
        (lambda folder: flip_last_byte(folder / "first/0.npy"), 2, "first/0.npy is damaged"),
        (lambda folder: flip_last_byte(folder / "second/changes.bin"), 2, "changes.bin is damaged"),
        (lambda folder: (folder / "second/changes.bin").unlink(), 3, "second/changes.bin"),
    ],
)
def test_a_broken_link_is_named_before_anything_is_written(cli, client, damage, code, message):
    table = client.create("t", [1, 2, 3])
    cli("backup", "first")
    for folder, base in ("second", "first"), ("third", "second"):
        table += 1
        cli("backup", folder, "--since", base)
    version = table.version
    damage(cli.folder)
    assert message in cli.fails(code, "restore", "third", "--overwrite")
    assert table.version == version
    assert message in cli.fails(code, "backup", "fourth", "--since", "third")
    assert not (cli.folder / "fourth").exists()


def test_a_restore_that_does_not_fit_leaves_the_old_tensors(cli, client, tmp_path):
    client.create("a", [1])
    client.create("b", shape=20 << 20)
    cli("backup", "saved")
    with Server(tmp_path / "small", "--memory-limit", "64MiB") as server:
        cli.address = server.address
        small = tensorops.connect(server.address)
        create_many(small, {"a": [7], "b": [8]})
        before = contents(small)
        assert "outcome: not_applied" in cli.fails(6, "restore", "saved", "--overwrite")
        assert contents(small) == before


def test_a_restore_is_sent_again_only_if_it_was_cut_before_its_end(cli, client, server):
    table = client.create("t", shape=8 << 20, uniform=(0, 1))
    saved = contents(client)
    cli("backup", "saved")
    with Proxy(server.address) as proxy:
        restore = "--address", proxy.address, "restore", "saved", "--overwrite"
        table.resize(1)
        proxy.cut_once(lambda _: proxy.sent > 1 << 20)
        cli(*restore)
        assert (proxy.cuts, contents(client)) == (1, saved)

        table.resize(1)
        proxy.sent = 0
        proxy.cut_once(lambda _: proxy.sent > 32 << 20 and len(table) > 1)
        error = cli.fails(8, *restore)
        assert "outcome: unknown" in error and "--request-id" not in error
        assert proxy.sent < 33 << 20


def test_restore_only_needs_just_the_files_of_its_prefix(cli, client):
    create_many(client, {"a/x": [1], "b/x": [2], "b/y": [3]})
    cli("backup", "saved")
    (cli.folder / "saved/0.npy").unlink()
    client["a/x"][0] = 9
    client.delete("b/x")
    assert "@b/y exists already" in cli.fails(4, "restore", "saved", "--only", "b/")
    assert '"c/"' in cli.fails(3, "restore", "saved", "--only", "c/")
    reported = cli.json("restore", "saved", "--only", "@b/", "--overwrite")
    assert [int(each["version"]) for each in reported] == [t.version for t in client.tensors("b/")]
    assert [t[0] for t in client.tensors()] == [9, 2, 3]


def test_many_small_tensors_share_a_safetensors_file(cli, client):
    dtypes = ["?", "i2", "f4", "c16"]
    arrays = {f"t{n:03}": np.arange(n % 7).astype(dtypes[n % 4]) for n in range(300)}
    arrays["t280"] = np.arange(1 << 17)
    create_many(client, arrays)
    # Together, these are past the most that one message of an import may describe.
    for tensor in client.tensors("t0")[:30]:
        tensor.attrs["notes"] = tensor.name * 15_000
    saved = contents(client)
    cli("backup", "saved")
    folder = cli.folder / "saved"
    assert len(list(folder.glob("*.npy"))) == 257
    subprocess.run(["xxhsum", "-q", "-c", "checksums.txt"], cwd=folder, check=True)
    entries = json.loads((folder / "manifest.json").read_text())["tensors"]
    for entry, array in zip(entries, arrays.values(), strict=True):
        content = (folder / entry["file"]).read_bytes()
        assert content[entry["offset"] :][: entry["size"]] == array.tobytes()
    assert np.array_equal(np.load(folder / "280.npy"), arrays["t280"])
    assert cli.values("--local", "copy", "--operand", "saved/pack0.safetensors:@t261") == [0, 1]
    delete_all(client)
    cli("restore", "saved")
    assert contents(client) == saved


def test_a_backup_of_format_1_restores_and_starts_a_chain(cli, client):
    cli("restore", str(FORMAT_1))
    assert [(t.name, str(t.dtype), t.shape, t.tolist(), t.ephemeral) for t in client.tensors()] == [
        ("emb", "float32", (2, 3), [[0, 1, 2], [3, 4, 5]], False),
        ("team/scratch", "float16", (2,), [1.5, -2], True),
        ('team/ü "step"', "int64", (), 2**53 + 1, False),
        ("void", "uint8", (0, 2), [], False),
    ]
    client["void"].append([[1, 2]])
    changed = contents(client)
    cli("backup", "later", "--since", str(FORMAT_1))
    delete_all(client)
    cli("restore", "later")
    assert contents(client) == changed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format":2', '"format":3', "needs a newer tensorops"),
        ('"file":"0.npy"', '"file":"../saved/0.npy"', "no line for ../saved/0.npy"),
        ('"offset":', '"offset":-', "out of range"),
        ('"shape":["2"]', '"shape":["3"]', "not that of its shape"),
        ('"name":"@t"', '"name":7', "not a backup's manifest"),
    ],
)
def test_a_manifest_with_good_checksums_is_still_checked(cli, client, old, new, message):
    client.create("t", [1, 2])
    cli("backup", "saved")
    folder = cli.folder / "saved"
    (folder / "manifest.json").write_text((folder / "manifest.json").read_text().replace(old, new))
    files = ["0.npy", "../saved/0.npy", "manifest.json"]
    sums = subprocess.check_output(["xxhsum", "-H2", *files], cwd=folder)
    (folder / "checksums.txt").write_bytes(sums)
    assert message in cli.fails(2, "restore", "saved", "--overwrite")


def test_the_pages_examples_run(client, tmp_path):
    page = "docs/backups.md"
    run_script("".join(blocks_of(page, "sh")), tmp_path, TENSOROPS_ADDRESS=client.address)
    script = blocks_of(page, "python")[0] + "np.save('read.npy', table)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "read.npy")[8:], client["team/emb"][8:])


def test_a_restore_leaves_a_durable_name_durable(cli, client):
    client.create("weights", [1], ephemeral=True)
    cli("backup", "saved")
    client.create("weights", [2], overwrite=True)
    cli("restore", "saved", "--overwrite")
    assert (client["weights"].tolist(), client["weights"].ephemeral) == ([1], False)
