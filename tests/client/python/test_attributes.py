"""A stored tensor's attributes, as a mapping of JSON values."""

import asyncio
from collections.abc import MutableMapping

import numpy as np
import pytest

import tensorops


@pytest.fixture
def tensor(client, name):
    return client.create(name, [0])


def test_values_come_back_exactly(client, tensor):
    values = {
        "integers": [2**53 + 1, -(2**100)],
        "floats": [0.1, 1.0, 5e-324],
        "": {"ü\0": [None, True, '"\\\n😀']},
    }
    tensor.attrs.update(values)
    assert repr(client[tensor.name].attrs.asdict()) == repr(dict(sorted(values.items())))
    tensor.attrs = {"numpy": (np.uint64(2**64 - 1), np.eye(1, dtype="f4"), np.bool_(True))}
    assert tensor.attrs == {"numpy": [2**64 - 1, [[1.0]], True]}


def test_it_behaves_as_a_dict_does(tensor):
    assert isinstance(tensor.attrs, MutableMapping)
    outcomes = []
    for mapping in {}, tensor.attrs:
        mapping["a"] = 1
        mapping.update([("b", 2)], c=3, d=4)
        del mapping["c"]
        seen = [mapping.pop("d"), mapping.pop("d", 5), mapping.setdefault("e", 6), mapping.get("f")]
        seen += [len(mapping), "a" in mapping, 1 in mapping, list(mapping), dict(mapping)]
        seen += [list(mapping.items()), list(mapping.values())]
        for use in mapping.__getitem__, mapping.__delitem__:
            with pytest.raises(KeyError):
                use("c")
        mapping.clear()
        outcomes.append([*seen, bool(mapping)])
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize(
    ("error", "values"),
    [
        (ValueError, {"loss": float("nan")}),
        (ValueError, {"loss": [np.float32("inf")]}),
        (ValueError, {"text": "\ud800"}),
        (TypeError, {1: 2}),
        (TypeError, {"nested": {1: 2}}),
        (TypeError, {"bytes": b"x"}),
        (tensorops.ResourceExhaustedError, {"large": "x" * 70_000}),
        (tensorops.ResourceExhaustedError, {"with the rest": "x" * 30_000}),
    ],
)
def test_a_bad_update_changes_nothing(tensor, error, values):
    tensor.attrs["kept"] = kept = "x" * 40_000
    with pytest.raises(error):
        tensor.attrs.update({"good": 1} | values)
    assert tensor.attrs == {"kept": kept}


def test_a_change_whose_answer_is_lost_is_not_applied_again(proxy, tensor):
    behind_proxy = tensorops.connect(proxy.address)[tensor.name]
    proxy.cut_once(lambda _: "step" in tensor.attrs and not tensor.attrs.update(step=2))
    behind_proxy.attrs["step"] = 1
    assert (proxy.cuts, tensor.attrs["step"]) == (1, 2)


def test_a_batch_may_have_only_attributes_and_a_condition(client, tensor):
    version = tensor.version
    with client.batch(if_versions={tensor: version}) as batch:
        batch.attrs(tensor).update(a=1, b=2)
        del batch.attrs(tensor.name)["a"]
    assert batch.versions == {tensor.name: tensor.version}
    with (
        pytest.raises(tensorops.ConflictError),
        client.batch(if_versions={tensor: version}) as late,
    ):
        late.attrs(tensor).clear()
    assert tensor.attrs == {"b": 2}


def test_a_handles_own_change_is_no_conflict_for_writing_back(tensor):
    rows = tensor[:]
    tensor.attrs["step"] = 1
    rows += 1
    tensor[:] = rows
    assert (tensor[0], tensor.attrs) == (1, {"step": 1})


def test_asyncio_reads_and_changes_them(tensor):
    async def main():
        attrs = tensor.aio.attrs
        await attrs.put({"a": 1})
        await attrs.update(b=2, c=3)
        seen = await attrs["a"], await attrs.pop("b"), await attrs.asdict()
        await attrs.clear()
        return seen

    assert (asyncio.run(main()), tensor.attrs) == ((1, 2, {"a": 1, "c": 3}), {})


def test_a_missing_tensor_is_not_taken_for_a_missing_key(client, tensor):
    assert (tensor.attrs.get("step", 0), tensor.attrs.pop("step", 1)) == (0, 1)
    client.delete(tensor)
    for use in (lambda a: a.get("step", 0), lambda a: "step" in a, lambda a: a.pop("step", 0)):
        with pytest.raises(tensorops.NotFoundError):
            use(tensor.attrs)


def test_a_requests_option_is_not_stored_as_an_attribute(tensor):
    with pytest.raises(TypeError, match="batch"):
        tensor.attrs.update(step=1, if_versions={tensor: 1})
    tensor.attrs.update({"timeout": 3})
    assert tensor.attrs.asdict() == {"timeout": 3}
