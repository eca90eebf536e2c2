"""Runs every example of docs/operations.md against a real server."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from support.grpc_client import message_class
from support.server import Refused, Server

PAGE = (Path(__file__).resolve().parents[2] / "docs" / "operations.md").read_text()
EXAMPLES = [
    (section.partition("\n")[0], example)
    for section in re.split(r"^#+ ", PAGE, flags=re.MULTILINE)
    for example in re.findall(r"```example\n(.*?)```", section, re.DOTALL)
]


def tensor(name, dtype, literal):
    values = np.array(json.loads(literal))
    if dtype.startswith(("f", "bf")):
        listed = {"floats": ["NaN" if np.isnan(v) else float(v) for v in values.flat]}
    else:
        listed = {"ints": values.ravel().tolist()}
    return {"name": name, "dtype": f"DTYPE_{dtype.upper()}", "shape": [*values.shape], **listed}


def steps_of(example):
    """A step starts at the margin, and its further lines are indented."""
    return [json.loads(step) for step in re.findall(r"^\{.*(?:\n .*)*", example, re.MULTILINE)]


def spelled(array):
    """The dtype and values as an example writes them. No example has u16, which stands for bf16."""
    if array.dtype == "u2":
        return "bf16", (array.astype("u4") << 16).view("f4").tolist()
    if array.dtype == bool:
        return "bool", array.tolist()
    return f"{array.dtype.kind}{8 * array.itemsize}", array.tolist()


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("server") / "data") as server:
        yield server.client()


@pytest.mark.parametrize("example", [pytest.param(text, id=name) for name, text in EXAMPLES])
def test_example_gives_what_it_shows(client, example):
    inputs = [tensor(*line) for line in re.findall(r"^(\w+) = (\w+) (.*)", example, re.MULTILINE)]
    shown = re.findall(r"^=> (\w+) ?(.*)", example, re.MULTILINE)
    try:
        reply = client.execute(inputs=inputs, steps=steps_of(example))
    except Refused as refusal:
        assert shown == [(refusal.code, "")], refusal
    else:
        expected = [(dtype, json.loads(values)) for dtype, values in shown]
        assert [spelled(output) for output in reply.outputs.values()] == expected


def test_every_operation_has_an_example_under_its_own_heading():
    operations = message_class("Step").DESCRIPTOR.oneofs_by_name["operation"].fields
    shown = {name for name, example in EXAMPLES if name in steps_of(example)[0]}
    assert shown == {operation.name for operation in operations}
