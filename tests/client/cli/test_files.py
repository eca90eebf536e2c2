import io
import json
import os
import pty
import re
import signal
import struct
import subprocess
import threading
from pathlib import Path

import numpy as np
import pytest

DTYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def sample(dtype, shape=(2, 3, 4)):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape) % 251
    return np.asarray(values * (1 + 2j) if np.dtype(dtype).kind == "c" else values).astype(dtype)


def npy(array, version=None):
    out = io.BytesIO()
    np.lib.format.write_array(out, array, version)
    return out.getvalue()


def safetensors(header, data):
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


ARRAYS = [sample(dtype) for dtype in DTYPES]
ARRAYS += [sample(dtype) for dtype in (">i2", ">f4", ">u8", ">c8", ">c16")]
ARRAYS += [sample("f4", ()), sample("f4", (0, 3)), sample("i4", (5,))]
ARRAYS += [np.asfortranarray(sample(">f4", shape)) for shape in ((2, 3, 4), (3, 2, 1 << 20))]


@pytest.mark.parametrize("array", ARRAYS, ids=lambda array: f"{array.dtype.str}{array.shape}")
def test_npy_comes_back_as_numpy_would_write_it(cli, array):
    cli("copy", "--operand", cli.save("in.npy", array), "-o", "out.npy")
    back = cli.load("out.npy")
    assert (back.dtype, back.shape) == (array.dtype.newbyteorder("<"), array.shape)
    assert np.array_equal(back, array)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions_read_from_a_pipe(cli, version):
    process = cli.start(
        "--json", "copy", "--operand", "/dev/stdin", stdin=subprocess.PIPE, text=False
    )
    out, _ = process.communicate(npy(sample("i2", (3,)), version))
    assert json.loads(out)["outputs"][0]["values"] == [0, 1, 2]


ENTRY = {"dtype": "I16", "shape": [2], "data_offsets": [0, 4]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (npy(np.array([{}], object)), "object array"),
        (npy(np.zeros(2, [("a", "f4")])), "structured array"),
        (npy(np.array(["a"])), "string array"),
        (npy(np.zeros(1, "M8[s]")), "date or time"),
        (npy(np.zeros(4))[:-1], "cut short"),
        (npy(np.zeros(4))[:40], "inside its .npy header"),
        (npy(np.zeros(4)) * 2, "several arrays"),
        (npy(np.full(2, 2, "u1").view(bool)), "a bool is 0 or 1"),
        (b"PK\x03\x04" + bytes(30), "zip archive"),
        (b"1,2,3\n", "neither"),
        (b"", "empty"),
        (safetensors({"a": ENTRY}, bytes(3)), "cut short"),
        (safetensors({"a": ENTRY, "b": ENTRY}, bytes(4)), "overlaps"),
        (safetensors({"a": ENTRY | {"dtype": "F8_E4M3"}}, bytes(4)), "F8_E4M3"),
        (safetensors({"a": ENTRY | {"shape": [3]}}, bytes(4)), "needs 6 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_cause(cli, name, content, cause):
    (cli.folder / "bad").write_bytes(content)
    assert cause in cli.fails(2, "upload", name, "bad")
    assert cli.json("ls", name) == []


def test_safetensors_go_up_and_come_down(cli, name):
    header = {
        "__metadata__": {"format": "pt"},
        "layer/é": {"dtype": "BF16", "shape": [2], "data_offsets": [1, 5]},
        "flag": {"dtype": "BOOL", "shape": [], "data_offsets": [0, 1]},
    }
    data = b"\x01\x80\x3f\x20\xc0"
    (cli.folder / "m.safetensors").write_bytes(safetensors(header, data))
    assert cli.values("copy", "--operand", "m.safetensors:layer/é") == [1, -2.5]
    (cli.folder / "M.SAFETENSORS").write_bytes(safetensors(header, data))
    assert cli.values("copy", "--operand", "M.SAFETENSORS:layer/é") == [1, -2.5]
    assert "pick one" in cli.fails(2, "copy", "--operand", "m.safetensors")

    cli("upload", "m.safetensors", "--prefix", f"{name}.")
    cli("download", f"{name}.flag", f"{name}.layer/é", "out.safetensors")
    written = (cli.folder / "out.safetensors").read_bytes()
    end = 8 + struct.unpack_from("<Q", written)[0]
    assert json.loads(written[8:end]) == {f"{name}.{k}": header[k] for k in ("flag", "layer/é")}
    assert (end % 8, written[end:]) == (0, data)


def test_an_unsupported_dtype_is_refused_only_when_it_is_wanted(cli, name):
    header = {
        "scale": {"dtype": "F8_E4M3", "shape": [3], "data_offsets": [0, 3]},
        "embed": ENTRY | {"data_offsets": [3, 7]},
    }
    (cli.folder / "m.safetensors").write_bytes(safetensors(header, b"abc\5\0\6\0"))
    assert cli.values("copy", "--operand", "m.safetensors:embed") == [5, 6]
    assert "F8_E4M3" in cli.fails(2, "copy", "--operand", "m.safetensors:scale")
    assert "F8_E4M3" in cli.fails(2, "upload", "m.safetensors", "--prefix", name)
    assert cli.json("ls", name) == []


def test_upload_replaces_only_when_told_to(cli, name):
    cli("upload", name, cli.save("a.npy", [1, 2]))
    assert "--overwrite" in cli.fails(4, "upload", name, cli.save("b.npy", [3, 4]))
    assert cli.values("download", name) == [1, 2]
    cli("upload", cli.save("c.npy", [[5.0]]), f"@{name}", "--overwrite")
    assert cli.values("download", name) == [[5]]
    cli("rm", name)
    assert cli.json("ls", name) == []


@pytest.mark.parametrize("ending", [".npy", ".NPY", ".safetensors", ".safetensors:key"])
def test_upload_does_not_take_a_first_file_for_a_name(cli, name, ending):
    assert "one file at a time" in cli.fails(2, "upload", name + ending, cli.save("b.npy", [3]))
    assert cli.json("ls", name) == []
    cli("upload", f"@{name}{ending}", "b.npy")
    assert cli.values("download", f"@{name}{ending}") == [3]


def test_many_tensors_go_up_in_order_and_a_failure_names_its_tensor(cli, name):
    flags = {
        f"{n:02}": {"dtype": "BOOL", "shape": [1], "data_offsets": [n, n + 1]} for n in range(20)
    }
    (cli.folder / "good").write_bytes(safetensors(flags, bytes([0, 1] * 10)))
    stored = cli.json("upload", "good", "--prefix", name)
    assert [entry["name"] for entry in stored] == [f"@{name}{key}" for key in flags]
    outputs = cli.json("download", *(name + key for key in flags))["outputs"]
    assert [output["values"] for output in outputs] == [[False], [True]] * 10

    (cli.folder / "bad").write_bytes(safetensors(flags, bytes(5) + b"\x02" + bytes(14)))
    out, error = cli.expect(2, "upload", "bad", "--prefix", f"{name}/")
    assert f"@{name}/05: " in error
    reported = [line.split(":")[0] for line in out.splitlines()]
    assert reported == [entry["name"] for entry in cli.json("ls", f"{name}/")]


@pytest.mark.parametrize("where", [[], ["--local"]], ids=["server", "local"])
def test_fortran_order_is_indexed_and_printed_by_rows(cli, where):
    array = sample("f4", (40, 50))
    file = cli.save("in.npy", np.asfortranarray(array))
    assert cli.values(*where, "copy", "--operand", file) == array.tolist()
    assert (
        cli.values(*where, "transpose", "--operand", file, "--permutation=1,0") == array.T.tolist()
    )
    cli(*where, "take", "--operand", file, "--indices", [7, 2], "-o", "out.npy")
    assert np.array_equal(cli.load("out.npy"), array[[7, 2]])
    cli(*where, "copy", "--operand", file, "-o", "out.npy")
    assert np.array_equal(cli.load("out.npy"), array)


def test_one_tensor_of_a_checkpoint_cannot_replace_the_others(cli):
    file = cli.folder / "m.safetensors"
    content = safetensors({"a": ENTRY, "b": ENTRY | {"data_offsets": [4, 8]}}, bytes(8))
    file.write_bytes(content)
    (cli.folder / "r.json").write_text('{"steps": [{"copy": {"operand": "x"}}]}')
    for command in ["copy", "--operand", "m.safetensors:a"], ["run", "r.json", "x=m.safetensors:a"]:
        assert "another file" in cli.fails(2, *command, "-o", "./m.safetensors")
        assert "no key" in cli.fails(2, *command, "-o", "m.safetensors:a")
    assert (sorted(os.listdir(cli.folder)), file.read_bytes()) == ([file.name, "r.json"], content)

    file.write_bytes(safetensors({"a": ENTRY}, b"\5\0\6\0"))
    cli("take", "--operand", "m.safetensors:a", "--indices", [1], "-o", "m.safetensors")
    assert cli.values("copy", "--operand", "m.safetensors") == [6]


def test_a_dash_is_standard_output(cli):
    assert cli("copy", "--operand", "u8:[7]", "-o", "-", text=False) == npy(np.array([7], "u1"))


@pytest.mark.parametrize("path", ["-", "/dev/stdout", "/dev/fd/1"])
def test_json_and_an_output_cannot_share_standard_output(cli, path):
    out, error = cli.expect(2, "--json", "copy", "--operand", 7, "-o", path)
    assert out == "" and "standard output" in error


@pytest.mark.parametrize(
    ("first", "second"), [("a.npy", "./a.npy"), ("a.npy", "here/a.npy"), ("-", "/dev/stdout")]
)
def test_two_spellings_of_one_output_are_refused(cli, first, second):
    (cli.folder / "here").symlink_to(".")
    outputs = ["-o", first, "-o", second]
    assert "named twice" in cli.fails(2, "dense-to-sparse", "--operand", [0, 7], *outputs)
    assert os.listdir(cli.folder) == ["here"]


def test_a_second_name_to_download_is_no_file(cli, name):
    for suffix in "ab":
        cli("fill", "--dtype", "u8", "--result", f"@{name}{suffix}")
    assert len(cli.json("download", name + "a", name + "b")["outputs"]) == 2


def test_a_failure_leaves_the_old_file(cli):
    cli.save("out.npy", [7])
    cli.fails(5, "take", "--operand", [1], "--indices", 3, "-o", "out.npy")
    assert (os.listdir(cli.folder), cli.load("out.npy").tolist()) == (["out.npy"], [7])


@pytest.fixture
def large(cli, name):
    array = sample("u4", (1 << 22,))
    cli("upload", name, cli.save("large.npy", array), "--ephemeral")
    os.unlink(cli.folder / "large.npy")
    return array


def test_ctrl_c_in_a_download_leaves_nothing(cli, name, large, proxy):
    midway = threading.Event()
    proxy.on_reply = lambda data: data if proxy.received < 4 << 20 else midway.set() or b""
    default_sigint = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    process = cli.start(
        "--address", proxy.address, "download", name, "x.npy", preexec_fn=default_sigint
    )
    assert midway.wait(60)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=60)
    assert (process.returncode, os.listdir(cli.folder)) == (130, [])


def test_a_download_starts_over_when_the_connection_drops(cli, name, large, proxy):
    proxy.cut_once(lambda _: proxy.received > 4 << 20)
    cli("--address", proxy.address, "download", name, "out.npy")
    assert proxy.cuts == 1
    assert np.array_equal(cli.load("out.npy"), large)


def test_a_terminal_gets_a_progress_bar(cli, name, large, proxy):
    def pause_once(data):
        if proxy.received > 2 << 20:
            proxy.on_reply = lambda data: data
            threading.Event().wait(0.2)
        return data

    proxy.on_reply = pause_once
    screen, terminal = pty.openpty()
    cli("--address", proxy.address, "download", name, "out.npy", stderr=terminal)
    assert b"% of 16.0 MiB" in os.read(screen, 4096)


@pytest.mark.skipif(bool(os.environ.get("TENSOROPS_SANITIZE")), reason="sanitizers keep memory")
def test_a_file_larger_than_the_clients_memory_streams_through(cli, name):
    np.lib.format.open_memmap(cli.folder / "big.npy", "w+", "u1", (256 << 20,))[-1] = 7
    for arguments in ("upload", name, "big.npy", "--ephemeral"), ("download", name, "back.npy"):
        process, peak = cli.start(*arguments), 0
        while process.poll() is None:
            found = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            peak = int(found[0]) << 10 if found else peak
            threading.Event().wait(0.005)
        assert process.returncode == 0
        assert 0 < peak < 128 << 20
    assert np.load(cli.folder / "back.npy", "r")[-2:].tolist() == [0, 7]
    cli("rm", name)
