"""Uses the installed package with bfloat16, PyTorch and JAX, which Debian does not package."""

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


if __name__ == "__main__":
    for check in check_bfloat16, check_data_loader, check_tensors:
        check(tensorops.connect())
