"""Text as Markdown code, which nothing in the text can end."""

import re


def fence(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def span(line: str) -> str:
    ticks, pad = fence(line, 1), " " * ("`" in line)
    return f"{ticks}{pad}{line}{pad}{ticks}"
