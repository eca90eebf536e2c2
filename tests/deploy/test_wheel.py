"""A wheel built here, in a bare Debian 12, whose libstdc++ is older than the compiler's."""

import re
import zipfile

import pytest
from deployed import CACHE, ROOT, apt_install, base_image, container, inside, run

from support.checkout import pip_on_checkout
from support.pages import blocks_of
from support.server import Server

# These errors are a status from the server, a status from the core, and a C++ exception.
ERRORS = """
import numpy as np, tensorops
array = np.arange(4.0)
for fail in (
    lambda: tensorops.connect().create("table", array).take([7]),
    lambda: tensorops.local.take(array, [7]),
    lambda: tensorops.local.put(array, [1], 1.0, combiner="unknown"),
):
    try:
        fail()
    except (IndexError, ValueError) as error:
        print(error)
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    """The folder of the unpacked wheel."""
    folder = tmp_path_factory.mktemp("wheel")
    pip_on_checkout(CACHE / "wheel/bin/python", folder, "wheel", "--no-deps")
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "package")
    return folder / "package"


@pytest.fixture(scope="module")
def shell(package):
    """With the wheel, and only the packages that the manual says it needs."""
    page = (ROOT / "docs/deployment.md").read_text()
    (packages,) = re.findall(r"^sudo apt install (python3-numpy .*)", page, re.MULTILINE)
    with container(base_image()) as name:
        shell = inside(name, f"--volume={package}:/package", "--env=PYTHONPATH=/package")
        apt_install(shell, *packages.split())
        yield shell


@pytest.fixture
def python(shell, tmp_path):
    with Server(tmp_path / "data") as server:
        command = [*shell, "env", f"TENSOROPS_ADDRESS={server.address}", "python3", "-c"]
        yield lambda script: run(*command, script.replace("127.0.0.1:50051", server.address))


def test_the_manual_runs(python):
    script = "\n".join(blocks_of("docs/python.md", "python"))
    assert python(script + "print('finished')").endswith("finished")


@pytest.mark.parametrize(
    "first", ["", "import ctypes; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL)"]
)
def test_errors_arrive_whether_or_not_the_systems_libstdcxx_comes_first(python, first):
    remote, local, thrown = python(first + ERRORS).splitlines()
    assert "7" in remote and "7" in local and "unknown" in thrown


def test_the_module_shares_no_symbols_and_no_streams(package):
    (module,) = package.glob("tensorops/_native*.so")
    symbols = ["nm", "--dynamic", "--demangle", "--just-symbols", module]
    assert run(*symbols, "--defined-only") == "PyInit__native"
    # A stream uses the locale of the libstdc++ that made it, so it must not pass to the other one.
    assert not re.findall(r".*std::(?:\w*stream|locale).*", run(*symbols, "--undefined-only"))
