"""The check of includes and imports finds what docs/architecture.md forbids."""

import pytest

from scripts.layers import faults

PACKAGE = "client/python/tensorops"


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"core/ops/a.h": "#include <grpcpp/server.h>"}, "core/ops/ may not include grpcpp/"),
        ({"server/a.cc": '#include "client/cpp/a.h"'}, "server/ may not include client/cpp/"),
        ({"core/a/a.h": '#include "core/b/b.h"', "core/b/b.cc": '#include "core/a/a.h"'}, "circle"),
        (
            {
                f"{PACKAGE}/a.py": "def f():\n from .b import g",
                f"{PACKAGE}/b.py": "from . import a",
            },
            "circle",
        ),
    ],
)
def test_a_wrong_direction_is_named(tmp_path, files, fault):
    for name, text in (files | {"server/gateway/a.h": '#include "client/cpp/a.h"'}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (found,) = faults(tmp_path)
    assert fault in found
