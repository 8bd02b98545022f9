"""The skips that docs/testing.md allows. That page is the only list of them."""

import re

from harness import CHECKOUT


def is_allowed(reason: str) -> bool:
    """Whether `reason` starts with the first column of a row under "Allowed skips"."""
    page = (CHECKOUT / "docs" / "testing.md").read_text()
    section = page.partition("\n## Allowed skips\n")[2].partition("\n## ")[0]
    allowed = re.findall(r"^\| `([^`]+)` \|", section, re.MULTILINE)
    return reason.startswith(tuple(allowed))
