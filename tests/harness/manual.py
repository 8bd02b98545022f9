"""The examples in the manual, for the tests that run them."""

import re

from harness import CHECKOUT


def blocks(page: str, language: str) -> list[str]:
    """The text of each block of that language in a page of docs, which must have one."""
    text = (CHECKOUT / "docs" / page).read_text()
    found = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    assert found, f"{page} has no block of {language}"
    return found
