import json
import os
import subprocess

import numpy as np
import pytest

from support.server import binary

# A sanitized build sets these for this interpreter. Its programs are still checked for leaks.
for variable in "LD_PRELOAD", "ASAN_OPTIONS":
    os.environ.pop(variable, None)


class Cli:
    """Runs the CLI in a scratch folder. An argument that is not a string is written as JSON."""

    def __init__(self, address, folder):
        self.address, self.folder = address, folder

    def start(self, *arguments, environment=None, **options):
        words = [word if isinstance(word, str) else json.dumps(word) for word in arguments]
        return subprocess.Popen(
            [binary("tensorops"), *words],
            cwd=self.folder,
            env={**os.environ, "TENSOROPS_ADDRESS": self.address, **(environment or {})},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )

    def expect(self, code, *arguments, **options):
        process = self.start(*arguments, **options)
        out, error = process.communicate(timeout=120)
        assert process.returncode == code, (out, error)
        return out, error

    def __call__(self, *arguments, **options):
        return self.expect(0, *arguments, **options)[0]

    def fails(self, code, *arguments, **options):
        return self.expect(code, *arguments, **options)[1]

    def json(self, *arguments):
        return json.loads(self("--json", *arguments))

    def values(self, *arguments):
        (output,) = self.json(*arguments)["outputs"]
        return output["values"]

    def save(self, file, array):
        np.save(self.folder / file, array)
        return file

    def load(self, file):
        return np.load(self.folder / file)


@pytest.fixture
def cli(server, tmp_path):
    (tmp_path / "work").mkdir()
    return Cli(server.address, tmp_path / "work")
