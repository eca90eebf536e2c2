"""The commands and the Python in docs/scaling.md run as they are, but for their ports."""

import re
import sys

import numpy as np

from support.pages import blocks_of, run_script

# Servers may be slow to start on a busy machine.
PRELUDE = """
trap 'kill $(jobs -p); wait' EXIT
tensorops() { command tensorops --connect-time 60 "$@"; }
"""


def test_the_pages_examples_run(tmp_path):
    def code(language):
        blocks = [block for block in blocks_of("docs/scaling.md", language) if "./dev" not in block]
        return re.sub(r"127\.0\.0\.1:5006(\d|\$i)", rf"unix:{tmp_path}/\1", "".join(blocks))

    (tmp_path / "page.py").write_text(code("python"))
    downloads = "tensorops download norms norms.npy; tensorops download emb emb.npy"
    run_script(f"{PRELUDE}{code('sh')}{sys.executable} page.py\n{downloads}", tmp_path)
    expected = np.linalg.norm(np.load(tmp_path / "emb.npy"), axis=1)
    np.testing.assert_allclose(np.load(tmp_path / "norms.npy"), expected, rtol=1e-5)
