"""Uses the installed package with bfloat16, PyTorch, JAX, pandas and Arrow."""

import contextlib
import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import torch

import tensorops


class Rows(torch.utils.data.Dataset):
    def __init__(self, table):
        self.table = table

    def __len__(self):
        return self.table.shape[0]

    def __getitem__(self, row):
        return self.table[row]


def check_bfloat16(client):
    tensor = client.create("frameworks", np.zeros(2, ml_dtypes.bfloat16), overwrite=True)
    tensor.put([0] * 512, 1.0, combiner="add")
    tensor[1] = 1.5
    assert (tensor.dtype, tensor[:].astype("f4").tolist()) == (ml_dtypes.bfloat16, [512, 1.5])


def check_data_loader(client):
    rows = np.arange(24, dtype="f4").reshape(8, 3)
    dataset = Rows(client.create("frameworks", rows, overwrite=True))
    settings = {"batch_size": 2, "num_workers": 2, "timeout": 120}
    loader = torch.utils.data.DataLoader(dataset, multiprocessing_context="spawn", **settings)
    assert np.array_equal(torch.cat(list(loader)), rows)
    try:
        list(torch.utils.data.DataLoader(dataset, multiprocessing_context="fork", **settings))
    except tensorops.ForkError as error:
        assert "spawn" in str(error)
    else:
        raise AssertionError("a forked worker made a call")


def check_tensors(client):
    import jax.numpy as jnp  # Only now, as its threads must not be forked.

    parameter = torch.nn.Parameter(torch.ones(3, 2, dtype=torch.bfloat16).T)
    tensor = client.create("frameworks", parameter, overwrite=True)
    tensor.put(torch.tensor([1]), jnp.ones((1, 3), jnp.bfloat16), combiner="add")
    tensor[jnp.array([0]), 0] = torch.tensor(5.0, requires_grad=True)
    assert tensor[torch.arange(2)].astype("f4").tolist() == [[5, 1, 1], [2, 2, 2]]
    target = torch.zeros(3)
    tensorops.local.put(target, [1], 4, in_place=True)
    assert target.tolist() == [0, 4, 0]


def check_dlpack(client):
    for dtype in torch.bool, torch.int16, torch.bfloat16, torch.complex64:
        values = torch.arange(6).reshape(3, 2).to(dtype)
        tensor = client.create("frameworks", values, overwrite=True)
        tensor.read = None  # Reading row by row would fail.
        for convert in torch.tensor, torch.as_tensor, torch.from_dlpack:
            found = convert(tensor)
            assert found.dtype == dtype and torch.equal(found, values)


def check_columns(client):
    import pandas as pd
    import pyarrow as pa

    large = 2**53 + 1
    for make in (
        lambda values: pd.array(values, "Int64"),
        lambda values: pd.Series(values, dtype="int64[pyarrow]"),
        lambda values: pd.Categorical(pd.array(values, "Int64")),
        lambda values: pd.DataFrame({"a": pd.array(values, "Int64"), "b": np.ones(2, "u8")}),
        pa.array,
        lambda values: pa.chunked_array([values]),
        lambda values: pa.array(values).dictionary_encode(null_encoding="encode"),
        lambda values: pa.table({"a": values, "b": np.ones(2, "u8")}),
    ):
        assert client.copy(make([large, 1])).ravel().tolist()[0] == large
        with contextlib.suppress(ValueError):
            raise AssertionError(f"a null became {client.copy(make([large, None]))}")
    assert np.isnan(client.copy(pd.Series([np.nan]).array)).all()


def check_the_documented_adagrad():
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    example = page.partition("### An Adagrad step")[2].split("```")[1]
    given = {n: json.loads(v) for n, v in re.findall(r"^(\w+) = \w+ (.*)", example, re.M)}
    weights = torch.tensor(given["weights"], dtype=torch.float32, requires_grad=True)
    optimizer = torch.optim.Adagrad([weights], lr=0.5)
    sums = optimizer.state[weights]["sum"].copy_(torch.tensor(given["sums"]))
    rows = weights[torch.tensor(given["ids"])[given["slots"]]]
    rows.backward(torch.tensor(given["gradients"], dtype=torch.float32))
    optimizer.step()
    shown = [json.loads(values) for values in re.findall(r"^=> \w+ (.*)", example, re.M)]
    assert shown == [weights.tolist(), sums.tolist()]


if __name__ == "__main__":
    # The loader forks, so it goes before the libraries that start threads.
    for check in check_bfloat16, check_data_loader, check_tensors, check_dlpack, check_columns:
        check(tensorops.connect())
    check_the_documented_adagrad()
