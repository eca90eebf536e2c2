"""What `out=` and `overwrite` do to stored tensors and to their handles."""

import asyncio
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tensorops
from support.waiting import await_reconnection


def called(client, values, out, **options):
    client.copy(values, out=out, **options)


def awaited(client, values, out, **options):
    async def main():
        await client.aio.copy(values, out=out, **options)

    asyncio.run(main())


def batched(client, values, out, **options):
    with client.batch(**options) as batch:
        batch.copy(batch.copy(values), out=out)


every_route = pytest.mark.parametrize("store", [called, awaited, batched])


@every_route
@pytest.mark.parametrize("values", [[3, 4], [3.0]])
def test_a_taken_name_needs_overwrite(client, name, store, values):
    store(client, [1, 2], name)
    with pytest.raises(tensorops.AlreadyExistsError, match=f"@{name} .*overwrite=True"):
        store(client, values, name)
    assert client[name][:].tolist() == [1, 2]
    store(client, values, name, overwrite=True)
    assert client[name][:].tolist() == values


@every_route
def test_a_handle_or_a_version_says_that_the_caller_means_it(client, name, store):
    tensor = client.create(name, [1, 2])
    first = tensor.version
    store(client, [3, 4], tensor)
    assert tensor[:].tolist() == [3, 4]
    store(client, [5, 6], name, if_versions={tensor: tensor.version})
    with pytest.raises(tensorops.ConflictError):
        store(client, [7, 8], name, if_versions={name: first})
    assert tensor[:].tolist() == [5, 6]


@every_route
def test_a_taken_name_is_told_from_another_tensors_version(client, name, store):
    other = client.create(name + "/other", [0])
    with pytest.raises(tensorops.ConflictError):
        store(client, [1], name, if_versions={other: other.version + 1})
    store(client, [1], name, if_versions={other: other.version})
    with pytest.raises(tensorops.AlreadyExistsError):
        store(client, [2], name, if_versions={other: other.version})


@every_route
def test_a_resend_is_not_refused_for_its_own_result(client, name, store):
    store(client, [1], name, request_id=name)
    client[name][0] = 2
    store(client, [1], name, request_id=name)
    assert client[name][0] == 2


def test_one_taken_name_refuses_the_whole_request(client, name):
    client.create(name + "/values", [9])
    batch = client.batch()
    batch.dense_to_sparse([0, 5], out=[name + "/indices", name + "/values"])
    for finish in batch.infer, batch.run:
        with pytest.raises(tensorops.AlreadyExistsError, match="/values"):
            finish()
    assert [tensor.name for tensor in client.tensors(name + "/")] == [name + "/values"]


def test_only_one_of_several_racing_callers_gets_a_name(client, name):
    def store(number):
        try:
            client.copy([number], out=name)
        except tensorops.AlreadyExistsError:
            return []
        return [number]

    with ThreadPoolExecutor(4) as pool:
        winners = [number for won in pool.map(store, range(8)) for number in won]
    assert client[name][:].tolist() == winners


def test_out_must_be_on_the_calls_server(client, own_server, name):
    here = client.create(name, [1])
    with pytest.raises(ValueError, match="is on"):
        client.copy([2], out=tensorops.connect(own_server.address).create(name, [1]))
    with pytest.raises(TypeError, match="`out` needs"):
        client.copy([2], out=np.zeros(1))
    assert here[0] == 1


def created(client, values, out, **options):
    client.create(getattr(out, "name", out), values, **options)


def recreated(client, values, out, **options):
    client.delete(out)
    created(client, values, out)


@pytest.mark.parametrize("store", [called, awaited, batched, created, recreated])
@pytest.mark.parametrize("by_handle", [False, True])
def test_every_handle_follows_this_process_overwrite(client, name, store, by_handle):
    first = client.create(name, np.ones((2, 2), "f4"))
    handles = [first, client[name], *client.tensors(name)[:1], pickle.loads(pickle.dumps(first))]
    store(client, np.arange(6).reshape(3, 2), first if by_handle else name, overwrite=True)
    for handle in pickle.loads(pickle.dumps(first)), *handles:
        assert (len(handle), handle.shape, handle.dtype) == (3, (3, 2), "i8")
    first[len(first) - 1] = 9
    assert first[:].tolist() == [[0, 1], [2, 3], [9, 9]]


def test_a_handle_follows_an_overwrite_whose_answer_is_lost(proxy, client, name):
    behind_proxy = tensorops.connect(proxy.address, retry_time=0)
    tensor = behind_proxy.create(name, [1, 2])
    proxy.cut_once(lambda _: client[name].shape == (3,))
    with pytest.raises(ConnectionError):
        tensor.pad(edge_padding_high=[1], out=tensor, overwrite=True)
    await_reconnection(behind_proxy.info)
    assert len(tensor) == 3


def test_a_batchs_later_steps_see_what_it_has_replaced(client, name):
    tensor = client.create(name, [1, 2])
    with client.batch(overwrite=True) as batch:
        before = batch.take(tensor, [0])
        batch.copy(np.zeros((2, 2), "f4"), out=tensor)
        batch.put(tensor, [0], 0.5)
        with pytest.raises(TypeError, match="give dimensions"):
            batch.reduce(tensor)
    assert (before.dtype, tensor[:].tolist()) == ("i8", [[0.5, 0.5], [0, 0]])


def test_a_write_lands_right_if_the_shape_changes_while_it_is_prepared(client, name):
    tensor = client.create(name, [1, 2])

    class Growing:
        def __array__(self, dtype=None, copy=None):
            client.create(name, [1, 2, 3], overwrite=True)
            return np.array(9)

    tensor[-1] = Growing()
    assert tensor[:].tolist() == [1, 2, 9]


def test_a_handle_notices_another_process_overwrite(client, server, name):
    written, reduced, copied = client.create(name, np.int8([1, 2])), client[name], client[name]
    server.client().upload(f"@{name}", np.full((3, 1), 0.5), overwrite=True)
    written[-1] = 300.5
    assert reduced.reduce() == 301.5
    assert client.create(name + "/copy", copied)[:].tolist() == [[0.5], [0.5], [300.5]]
