import os
import subprocess

from support.server import binary


def test_a_pipeline_through_dropped_connections(proxy):
    marks = [40_000, 20_000, 3_000]
    proxy.on_reply = lambda data: (
        data if not marks or proxy.received < marks[-1] else marks.pop() and None
    )
    environment = {**os.environ, "TENSOROPS_ADDRESS": proxy.address}
    subprocess.run([binary("pipeline-test")], env=environment, check=True, timeout=120)
    assert marks == []
