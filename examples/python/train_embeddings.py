"""Two PyTorch workers train one stored embedding table, so that items of a kind point alike.

Run it with a server at $TENSOROPS_ADDRESS, or at the default address.
"""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import torch

import tensorops

ITEMS, KINDS, WIDTH = 1000, 4, 16
WORKERS, STEPS, BATCH, LEARNING_RATE = 2, 300, 256, 0.1


def loss_of(pairs: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
    """How badly each pair's dot product tells whether its two items are of one kind."""
    alike = pairs[:, 0] % KINDS == pairs[:, 1] % KINDS
    scores = (rows[:, 0] * rows[:, 1]).sum(dim=1)
    return torch.nn.functional.binary_cross_entropy_with_logits(scores, alike.float())


def train(table: tensorops.StoredTensor, seed: int) -> None:
    torch.manual_seed(seed)
    for _ in range(STEPS):
        pairs = torch.randint(ITEMS, (BATCH, 2))
        rows = torch.from_numpy(table[pairs]).requires_grad_()
        (gradient,) = torch.autograd.grad(loss_of(pairs, rows), rows)
        # Atomic, so the workers need no lock, and an item drawn twice gets both gradients.
        table.put(pairs, -LEARNING_RATE * BATCH * gradient, combiner="add")


def test_loss(table: tensorops.StoredTensor) -> float:
    pairs = torch.randint(ITEMS, (4096, 2), generator=torch.Generator().manual_seed(WORKERS))
    return float(loss_of(pairs, torch.from_numpy(table[pairs])))


if __name__ == "__main__":
    client = tensorops.connect()
    table = client.create("example/items", shape=(ITEMS, WIDTH), normal=(0, 0.1), overwrite=True)
    before = test_loss(table)
    # gRPC cannot survive a fork, so the workers are spawned.
    with ProcessPoolExecutor(WORKERS, mp_context=get_context("spawn")) as pool:
        list(pool.map(train, [table] * WORKERS, range(WORKERS)))
    print(f"the loss went from {before:.3f} to {test_loss(table):.3f}")
    client.delete(table)
