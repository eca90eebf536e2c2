import re
from pathlib import Path


def test_the_pages_examples_run(own_server):
    page = (Path(__file__).parents[3] / "docs" / "python.md").read_text()
    script = "\n".join(re.findall(r"^```python\n(.*?)^```", page, re.M | re.S))
    variables = {}
    exec(script.replace("127.0.0.1:50051", own_server.address), variables)
    assert variables["bags"].shape == (1, 8)
