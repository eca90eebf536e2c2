"""The code in the manual's pages, for tests to run."""

import os
import re
import subprocess
from pathlib import Path

from support.server import ROOT, binary


def blocks_of(page: str, language: str, heading: str | None = None) -> list[str]:
    """The fenced blocks of a page such as "docs/cli.md", or of one of its sections."""
    text = (ROOT / page).read_text()
    if heading is not None:
        (text,) = re.findall(rf"^##+ {re.escape(heading)}\n(.*?)(?=^##|\Z)", text, re.M | re.S)
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)
    assert blocks, f"{page} has no {language} block there"
    return blocks


def shell_environment(**variables: str) -> dict[str, str]:
    """With the programs on the path, and none of the user's own settings for them."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TENSOROPS_")}
    return kept | {"PATH": f"{Path(binary('tensorops')).parent}:{os.environ['PATH']}"} | variables


def run_script(script: str, folder: Path, **variables: str) -> str:
    """The output of shell commands, each of which must succeed."""
    environment = shell_environment(**variables)
    return subprocess.check_output(["bash", "-ec", script], cwd=folder, env=environment, text=True)
