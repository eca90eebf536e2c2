"""Execute, Infer and the catalogue."""

import numpy as np
import pytest
from helpers import MIB, SANITIZED, add, add_step, refused, store, take, zeros

from support.grpc_client import message_class, read_reply, request

TABLE = np.arange(12, dtype="f4").reshape(4, 3)


def test_a_lookup_gives_rows_and_the_version_read(client):
    written = client.upload("@t", TABLE).versions
    reply = client.execute(**take("@t", [3, 0]))
    np.testing.assert_array_equal(reply.output, TABLE[[3, 0]])
    assert reply.versions == written


def test_a_small_reply_is_one_message(client):
    client.upload("@t", TABLE)
    assert len(list(client.start(request(outputs=["@t"])))) == 1


def test_readable_outputs_are_lists_unless_large(client):
    large = np.arange(MIB)
    client.upload("@large", large)
    client.upload("@t", TABLE)
    outputs = client.execute(outputs=["@t", "@large"], readable=True).outputs
    assert outputs["@t"] == list(range(12))
    np.testing.assert_array_equal(outputs["@large"], large)


def test_a_note_says_why_an_output_is_not_readable(client):
    inputs = {"small": np.zeros(4096), "large": np.zeros(4097), "wide": np.uint64([2**63])}
    reply = next(client.start(request(inputs, outputs=list(inputs), readable=True)))
    assert [output.streamed for output in reply.outputs] == [False, True, True]
    large, wide = reply.notes
    assert '"large"' in large and "at most 4096" in large
    assert '"wide"' in wide and "u64" in wide
    assert not next(client.start(request(inputs, outputs=list(inputs)))).notes


@pytest.mark.parametrize(
    ("dtype", "largest", "too_large"),
    [("F16", 65519, 65520), ("BF16", 3.39e38, 3.4e38), ("F32", 3.4028235e38, 3.4028236e38)],
)
def test_a_finite_value_never_becomes_infinite(client, dtype, largest, too_large):
    def is_infinite(value):
        inputs = [{"name": "x", "dtype": f"DTYPE_{dtype}", "floats": [value]}]
        return np.isinf(client.execute(inputs=inputs, outputs=["x"], readable=True).output[0])

    assert is_infinite("Infinity") and not is_infinite(largest)
    with refused("INVALID_ARGUMENT", f"does not fit {dtype.lower()}"):
        is_infinite(-too_large)


def test_an_update_of_a_stored_tensor_must_name_its_result(client):
    client.upload("@t", [0, 0])
    put, inputs = add_step("@t")["put"], {"ids": [1], "updates": 9}
    both_ways = r'results: \["@t"\].*results: \["copy"\]'
    for call in client.execute, client.infer:
        with refused("INVALID_ARGUMENT", both_ways, cause="INVALID_REQUEST"):
            call(inputs=inputs, steps=[{"put": put}])
    copy = client.execute(inputs=inputs, steps=[{"put": put, "results": ["copy"]}]).output
    assert (copy.tolist(), client.download("@t").tolist()) == ([0, 9], [0, 0])


def test_owned_and_stored_outputs_of_every_size_keep_their_order(client):
    rng = np.random.default_rng(1)
    sizes = [3, 0, 3 * MIB + 1, 5, 2 * MIB, 4 * MIB, 5 * MIB - 1, 0]
    arrays = {f"@{i}": rng.integers(0, 256, size, "u1") for i, size in enumerate(sizes)}
    for name, array in arrays.items():
        client.upload(name, array, ephemeral=True)
    piece = {"operand": "@6", "start_indices": [4099], "limit_indices": [4 * MIB]}
    arrays["piece"] = arrays["@6"][4099 : 4 * MIB]
    steps = [{"slice": piece, "results": ["piece"]}]
    outputs = client.execute(steps=steps, outputs=list(arrays)).outputs
    assert list(outputs) == list(arrays)
    assert all(np.array_equal(outputs[name], arrays[name]) for name in arrays)


@pytest.mark.skipif(SANITIZED, reason="too slow with sanitizers")
def test_a_tensor_past_2_gib_goes_up_and_comes_down(start):
    server = start("--memory-limit", "2200MiB")
    client, count = server.client(), 2049
    block = np.random.default_rng(2).bytes(MIB - 8)
    head = request(
        inputs=[{"name": "x", "dtype": "DTYPE_U8", "shape": [count * MIB], "streamed": True}],
        steps=[{"copy": {"operand": "x"}, "results": ["@big"]}],
        ephemeral=True,
    )
    data = message_class("ExecuteRequest")
    with client.session() as session:
        session.send([head])
        session.send(data(data=i.to_bytes(8, "little") + block) for i in range(count))
        session.receive()
    received = 0
    for received, message in enumerate(client.start(request(outputs=["@big"])), 1):
        assert message.data == (received - 1).to_bytes(8, "little") + block
    assert received == count
    assert server.peak_resident_bytes() < (count + 150) * MIB


@pytest.mark.parametrize("ephemeral", [False, True])
def test_a_failed_step_undoes_the_steps_before_it(client, ephemeral):
    before = client.upload("@t", TABLE, ephemeral=ephemeral).versions
    inputs = {"ids": [1], "bad": [4], "updates": np.float32(1)}
    steps = [add_step("@t"), zeros("@new", [2])["steps"][0], add_step("@t", indices="bad")]
    with refused("OUT_OF_RANGE", "step 2", "REASON_NEVER"):
        client.execute(inputs=inputs, steps=steps, ephemeral=ephemeral)
    reply = client.execute(outputs=["@t"])
    np.testing.assert_array_equal(reply.output, TABLE)
    assert (reply.versions, client.names()) == (before, ["@t"])


def test_another_shape_needs_overwrite(client):
    client.upload("@t", TABLE)
    large = np.zeros(MIB)
    for array in (TABLE[0], large):
        with refused("ALREADY_EXISTS"):
            client.upload("@t", array)
    client.upload("@t", large, overwrite=True)
    assert client.download("@t").shape == large.shape


def test_if_versions_guards_writes_and_deletes(client):
    version = client.upload("@t", TABLE, if_versions={"@t": 0}).versions["@t"]
    with refused("FAILED_PRECONDITION", f'"@t" is at version {version}, but must be absent'):
        client.upload("@t", TABLE, if_versions={"@t": 0})
    newer = client.execute(**add("@t", [0], np.float32(1), if_versions={"@t": version})).versions
    with refused("FAILED_PRECONDITION"):
        client.delete("@t", if_versions={"@t": version})
    client.delete("@t", if_versions=newer)
    client.upload("@t", TABLE)
    for stale in (version, newer["@t"]):
        with refused("FAILED_PRECONDITION"):
            client.execute(outputs=["@t"], if_versions={"@t": stale})


def test_a_repeat_is_applied_once_however_it_is_cut(client):
    client.upload("@t", TABLE)
    write = add("@t", [1, 1], TABLE[:2], request_id="a", outputs=["@t"])
    with client.session() as session:
        first = session.execute(**write, chunk=5)
        repeat = session.execute(**write, chunk=16, timeout="9s")
        with refused("INVALID_ARGUMENT", "different request"):
            session.execute(**add("@t", [1, 1], TABLE[2:], request_id="a", outputs=["@t"]))
    assert (first.replayed, repeat.replayed) == (False, True)
    assert (repeat.versions, repeat.outputs) == (first.versions, {})
    np.testing.assert_array_equal(client.download("@t")[1], [6, 9, 12])


def test_an_id_is_kept_only_on_success_and_comes_before_if_versions(client):
    write = add("@t", [0], np.float32(1), request_id="a", if_versions={"@other": 0})
    with refused("NOT_FOUND", "@t"):
        client.execute(**write)
    client.upload("@t", TABLE)
    assert not client.execute(**write).replayed
    client.upload("@other", TABLE)
    assert client.execute(**write).replayed


def test_a_repeated_delete_spares_a_recreated_tensor(client):
    client.upload("@t", TABLE)
    assert not client.delete("@t", request_id="d").replayed
    with refused("NOT_FOUND"):
        client.delete("@t")
    client.upload("@t", TABLE)
    assert client.delete("@t", request_id="d").replayed
    with refused("INVALID_ARGUMENT", "different request"):
        client.delete("@u", request_id="d")
    assert client.names() == ["@t"]


def test_a_repeated_upload_needs_no_memory(start):
    client = start("--memory-limit", "16MiB").client()
    array = np.ones(12 * MIB, "u1")
    first = client.upload("@t", array, request_id="a")
    repeat = client.upload("@t", array, request_id="a")
    assert repeat.replayed
    assert repeat.versions == first.versions
    array[-1] = 2
    with refused("INVALID_ARGUMENT", "different request"):
        client.upload("@t", array, request_id="a")


def test_overwrite_chooses_the_kind_anew(server, client):
    client.upload("@kept", [1], ephemeral=True)
    client.upload("@kept", [2], overwrite=True)
    client.upload("@lost", [3])
    client.upload("@lost", [4], overwrite=True, ephemeral=True)
    server.kill()
    client = server.start().client()
    assert (client.names(), client.download("@kept")) == (["@kept"], [2])


def test_a_tensor_keeps_its_kind_and_a_request_writes_one_kind(client):
    client.upload("@durable", TABLE)
    client.upload("@ephemeral", TABLE, ephemeral=True)
    client.upload("@durable", TABLE, ephemeral=True)
    client.execute(steps=[{"copy": {"operand": "@durable"}, "results": ["@ephemeral"]}])
    assert [t.ephemeral for t in client.unary("ListTensors").tensors] == [False, True]
    inputs = {"ids": [0], "updates": np.float32(1)}
    with refused("INVALID_ARGUMENT", "only one kind"):
        client.execute(inputs=inputs, steps=[add_step("@durable"), add_step("@ephemeral")])


def test_infer_describes_results_and_changes_nothing(client):
    client.upload("@t", TABLE)
    ids = [{"name": "ids", "dtype": "DTYPE_I64", "shape": [1000]}]
    steps = [{"take": {"operand": "@t", "indices": "ids"}, "results": ["@rows"]}]
    plan = client.infer(inputs=ids, steps=steps)
    assert list(plan.results[0].shape) == [1000, 3]
    assert plan.memory_bound >= 1000 * (8 + 12)
    assert client.names() == ["@t"]


def test_the_catalogue_comes_in_pages_by_prefix(client):
    for name in ["@a", "@b/1", "@b/2", "@b/3", "@b/4", "@c"]:
        client.execute(**store(name, TABLE))
    first = client.unary("ListTensors", prefix="b/", page_size=2)
    second = client.unary(
        "ListTensors", prefix="@b/", page_size=2, page_token=first.next_page_token
    )
    assert [t.name for t in [*first.tensors, *second.tensors]] == ["@b/1", "@b/2", "@b/3", "@b/4"]
    assert second.next_page_token == ""
    info = client.info()
    assert (info.stored_tensors, info.stored_bytes) == (6, 6 * TABLE.nbytes)


@pytest.mark.parametrize(
    ("message", "code", "match"),
    [
        (b"\xff\xff\xff", "INVALID_ARGUMENT", "not a valid"),
        (request(outputs=["@t"]).SerializeToString() + b"\xf8\x07\x01", "INVALID_ARGUMENT", "127"),
        (request(outputs=["@absent"]), "NOT_FOUND", "@absent"),
        (request(**store("@", TABLE)), "INVALID_ARGUMENT", "@"),
        (request(**store("@" + "n" * 2000, TABLE)), "RESOURCE_EXHAUSTED", "limit is 1024"),
        (request(outputs=["@t"], if_versions={"t": 1}), "INVALID_ARGUMENT", "if_versions"),
        (request(**store("@t", TABLE), streamed=True), "INVALID_ARGUMENT", "48 bytes shorter"),
        (request(outputs=["@t"], data="AAAA"), "INVALID_ARGUMENT", "3 bytes longer"),
        (request(**zeros("x", [1 << 40, 1 << 40])), "INVALID_ARGUMENT", None),
        (request(**zeros("x", [1 << 50])), "RESOURCE_EXHAUSTED", "limit"),
        (request(outputs=["@t"], timeout="0.000000001s"), "DEADLINE_EXCEEDED", None),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_changes_nothing(client, message, code, match):
    before = client.upload("@t", TABLE).versions
    with refused(code, match, "REASON_NEVER"):
        read_reply(client.start(message))
    assert (client.execute(outputs=["@t"]).versions, client.names()) == (before, ["@t"])


def test_an_unknown_method_is_unimplemented(client):
    with refused("UNIMPLEMENTED"):
        client.call("unary_unary", "Frobnicate", "InferResponse", b"")


def test_health_knows_the_server_and_its_service(client):
    assert client.health() == client.health("tensorops.v1.TensorOps") == "SERVING"
    with refused("NOT_FOUND"):
        client.health("other")


@pytest.mark.parametrize("version", ["v1", "v1alpha"])
def test_reflection_gives_the_services_and_their_files(client, version):
    ask = message_class("grpc.reflection.v1.ServerReflectionRequest")
    questions = [
        ask(list_services="*"),
        ask(file_containing_symbol="tensorops.v1.TensorOps.Execute"),
        ask(file_containing_symbol="no.Such"),
    ]
    path = f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    response = "grpc.reflection.v1.ServerReflectionResponse"
    services, files, missing = client.call("stream_stream", path, response, iter(questions))
    names = [service.name for service in services.list_services_response.service]
    assert names == ["tensorops.v1.TensorOps", "grpc.health.v1.Health"]
    descriptors = files.file_descriptor_response.file_descriptor_proto
    assert b"ExecuteRequest" in descriptors[0]
    assert len(descriptors) == 5
    assert missing.error_response.error_code == 5
