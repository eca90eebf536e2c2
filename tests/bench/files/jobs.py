"""Each job as a command, and as the fastest NumPy script that we found for it."""

import json
import struct
from typing import NamedTuple

import numpy as np

WIDTH = 64
LAYERS = 200


class Job(NamedTuple):
    command: str
    script: str
    output: str = "out.npy"  # Or a stored tensor, or "-" for JSON on standard output.

    @property
    def needs_server(self):
        return "--local" not in self.command


TABLE = "np.load('table.npy', 'r')"
IDS = "np.load('ids.npy')"
# The safetensors package reads a whole tensor, so mapping it by hand is faster.
MAP = """
import json
def mapped(path):
    raw = np.memmap(path, 'u1', 'r')
    start = 8 + int(raw[:8].view('u8')[0])
    for key, entry in json.loads(bytes(raw[8:start])).items():
        first, last = entry['data_offsets']
        yield key, raw[start + first : start + last].view('f4').reshape(entry['shape'])
"""
CLIENT = "import tensorops; client = tensorops.connect()\n"
KEEP = "overwrite=True, ephemeral=True"

JOBS = {
    "take": Job(
        "--local take --operand table.npy --indices ids.npy -o out.npy",
        f"np.save('out.npy', {TABLE}.take({IDS}, 0))",
    ),
    "take, .safetensors": Job(
        "--local take --operand table.safetensors:table --indices ids.npy -o out.npy",
        MAP + f"np.save('out.npy', dict(mapped('table.safetensors'))['table'].take({IDS}, 0))",
    ),
    "3 rows, Fortran order": Job(
        "--local take --operand fortran.npy --indices 1,5,9 -o out.npy",
        "np.save('out.npy', np.load('fortran.npy', 'r')[[1, 5, 9]])",
    ),
    "slice of rows": Job(
        "--local slice --operand table.npy --start-indices 9,0 --limit-indices {half},64"
        " -o out.npy",
        f"table = {TABLE}; np.save('out.npy', table[9 : len(table) // 2])",
    ),
    "add into rows": Job(
        "--local put --operand table.npy --indices ids.npy --updates 1 --combiner add -o out.npy",
        f"table = np.load('table.npy'); rows, counts = np.unique({IDS}, return_counts=True)\n"
        "table[rows] += counts.astype('f4')[:, None]; np.save('out.npy', table)",
    ),
    "convert to f16": Job(
        "--local convert --operand table.npy --dtype f16 -o out.npy",
        f"np.save('out.npy', {TABLE}.astype('f2'))",
    ),
    "largest of each column": Job(
        "--local reduce --operand table.npy --dimensions 0 --combiner max -o out.npy",
        f"np.save('out.npy', {TABLE}.reshape(-1, 16, 64).max(0).max(0))",
    ),
    ".safetensors to .npy": Job(
        "--local copy --operand table.safetensors -o out.npy",
        MAP + "np.save('out.npy', dict(mapped('table.safetensors'))['table'])",
    ),
    "a column as JSON": Job(
        "--local --json take --operand table.npy --indices 3 --axis 1",
        f"import json; print(json.dumps(dict(outputs=[dict(values={TABLE}[:, 3].tolist())])))",
        "-",
    ),
    "upload": Job(
        "upload out table.npy --overwrite --ephemeral",
        CLIENT + f"client.create('out', {TABLE}, {KEEP})",
        "@out",
    ),
    f"upload of {LAYERS} tensors": Job(
        "upload layers.safetensors --overwrite --ephemeral",
        CLIENT + MAP + "for key, layer in mapped('layers.safetensors'):\n"
        f"    client.create(key, layer, {KEEP})",
        f"@layer{LAYERS - 1}",
    ),
    "download": Job("download table out.npy", CLIENT + "np.save('out.npy', client['table'])"),
}


def save_safetensors(path, tensors):
    header, end = {}, 0
    for key, tensor in tensors.items():
        offsets = [end, end := end + tensor.nbytes]
        header[key] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.writelines([struct.pack("<Q", len(text)), text, *tensors.values()])


def write_inputs(folder, rows):
    """Whole numbers, so that sums agree in any order."""
    random = np.random.default_rng(1)
    table = random.integers(0, 2000, (rows, WIDTH), "i2").astype("f4")
    np.save(folder / "table.npy", table)
    np.save(folder / "fortran.npy", np.asfortranarray(table))
    np.save(folder / "ids.npy", random.integers(0, rows, rows // 8))
    save_safetensors(folder / "table.safetensors", {"table": table})
    layers = {f"layer{n}": layer for n, layer in enumerate(np.array_split(table, LAYERS))}
    save_safetensors(folder / "layers.safetensors", layers)
