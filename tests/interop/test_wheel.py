import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

INSTALLED = """
import pathlib, sys, ml_dtypes, numpy, tensorops
package = pathlib.Path(tensorops.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
assert (package / "_operations.pyi").exists()
assert tensorops.local.reduce(numpy.ones(512, ml_dtypes.bfloat16), 0) == 512
"""


def test_the_wheel_runs_the_documented_examples_outside_the_checkout(server, tools, tmp_path):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    # The system's libraries need its compiler, not the flags that conda's Python was built with.
    environment |= {"TENSOROPS_ADDRESS": server.address, "CC": "cc", "CXX": "c++"}

    def run(*command):
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=1800)

    run(tools / "python", "-m", "venv", "--system-site-packages", "--without-pip", "venv")
    python = tmp_path / "venv" / "bin" / "python"
    # A build folder as deep as ./dev's lets ccache reuse that one's objects.
    folder = f"--config-settings=build-dir={ROOT}/build-wheel"
    offline = ["--no-index", "--no-deps"]
    run(tools / "python", "-m", "pip", "wheel", *offline, "--no-build-isolation", folder, ROOT)
    run(python, "-m", "pip", "install", *offline, *tmp_path.glob("tensorops-*.whl"))
    run(python, "-c", INSTALLED)
    run(python, ROOT / "tests" / "interop" / "frameworks.py")
    server.client().delete("@frameworks")

    for page in ROOT / "README.md", ROOT / "docs" / "python.md":
        blocks = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        assert blocks, f"{page} has no Python example"
        run(python, "-c", "\n".join(blocks).replace("127.0.0.1:50051", server.address))
        for name in server.client().names():
            server.client().delete(name)
