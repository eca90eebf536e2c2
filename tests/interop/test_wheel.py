"""The package as pip installs it, beside the frameworks that Debian does not package."""

import re

import pytest

from support.pages import blocks_of
from support.server import ROOT

EXAMPLES = ROOT / "examples/python"
on_both_pythons = pytest.mark.parametrize("conda_environment", ["interop", "interop-newest"])

INSTALLED = """
import pathlib, sys, ml_dtypes, numpy, tensorops
package = pathlib.Path(tensorops.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
assert (package / "_operations.pyi").exists()
print(tensorops.local.reduce(numpy.ones(512, ml_dtypes.bfloat16), 0))
"""


def test_it_is_installed_with_its_types(python):
    assert python("-c", INSTALLED) == "512\n"


@on_both_pythons
def test_the_readmes_scatter_and_gather(python, server):
    script = "".join(blocks_of("README.md", "python")).replace("127.0.0.1:50051", server.address)
    assert python("-c", script).startswith("[[2. 2.]\n [1. 1.]]\n")


@on_both_pythons
def test_the_manual(python, server):
    script = "\n".join(blocks_of("docs/python.md", "python"))
    python("-c", script.replace("127.0.0.1:50051", server.address))


def test_frameworks(python):
    python(ROOT / "tests/interop/frameworks.py")


@pytest.mark.parametrize("imports", ["jax, tensorops", "tensorops, jax"])
def test_it_shares_a_process_with_another_grpc(python, imports):
    assert python("-c", f"import {imports}; print(list(tensorops.connect()))") == "[]\n"


def test_two_workers_train_an_embedding(python):
    before, after = re.findall(r"\d\.\d+", python(EXAMPLES / "train_embeddings.py"))
    assert float(after) < float(before) / 2


@on_both_pythons
def test_a_histogram_is_exact_across_a_restart(python):
    at_restart, total = re.findall(r"\d+", python(EXAMPLES / "shared_histogram.py"))
    assert 0 < int(at_restart) < int(total)


def test_jaxs_dimension_numbers_give_jaxs_answers(python):
    assert python(EXAMPLES / "jax_indexing.py").count("equals JAX's") == 2
