"""What only one server can do is refused, and backups work without it."""

import numpy as np
import pytest
from clusters import cli

import tensorops


def put_with_attributes(client, tensor):
    with client.batch() as batch:
        batch.put(tensor, [0], 9)
        batch.attrs(tensor)["step"] = 1


@pytest.mark.parametrize(
    ("code", "call"),
    [
        ("INVALID_ARGUMENT", lambda client, t: t.append([4])),
        ("INVALID_ARGUMENT", lambda client, t: t.resize(1)),
        ("INVALID_ARGUMENT", lambda client, t: t.attrs.update(step=1)),
        ("INVALID_ARGUMENT", put_with_attributes),
        ("UNIMPLEMENTED", lambda client, t: client.rename({t: t.name + "-new"})),
        ("UNIMPLEMENTED", lambda client, t: client.snapshot(t.name)),
        ("UNIMPLEMENTED", lambda client, t: client.snapshots()),
    ],
)
def test_it_is_refused_and_nothing_changes(client, name, code, call):
    tensor = client.create(name, [1, 2, 3])
    with pytest.raises(tensorops.Error, match="shard") as caught:
        call(client, tensor)
    assert (caught.value.code, caught.value.outcome) == (code, "not_applied")
    assert (tensor.tolist(), tensor.attrs) == ([1, 2, 3], {})


def test_a_chain_of_backups_restores(client, name, tmp_path):
    random = np.random.default_rng(1)
    array = random.integers(0, 255, (15_000, 1001), "u1")
    table = client.create(name, array)
    cli(client.address, "backup", tmp_path / "full", "--prefix", name)
    ids = random.choice(len(array), 500, replace=False)
    table[ids] = array[ids] = 255
    cli(client.address, "backup", tmp_path / "new", "--prefix", name, "--since", tmp_path / "full")
    client.delete(name)
    cli(client.address, "restore", tmp_path / "new")
    assert np.array_equal(table, array)


def test_a_restore_drops_attributes_only_when_told_to(client, single, name, tmp_path):
    single.create(name + "a", [1])
    single.create(name + "b", [2]).attrs["step"] = 1
    cli(single.address, "backup", tmp_path / "saved", "--prefix", name)
    assert "--without-attributes" in cli(client.address, "restore", tmp_path / "saved", code=2)
    assert client.tensors(name) == []
    cli(client.address, "restore", tmp_path / "saved", "--without-attributes")
    assert [tensor.tolist() for tensor in client.tensors(name)] == [[1], [2]]
