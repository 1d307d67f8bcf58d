"""The comment that marks what setup added. Every later release has to read this format."""

import zlib

from safeinspect.cli.setup.plan import to_bytes

PATTERN = r"added by safeinspect [0-9a-f]{8}"


def mark_for(content: str) -> str:
    """The checksum tells --remove whether the user has since put work of their own into the addition."""
    # A formatter may move blanks and add trailing commas.
    essence = "".join(content.split()).replace(",", "")
    return f"added by safeinspect {zlib.crc32(to_bytes(essence)):08x}"
