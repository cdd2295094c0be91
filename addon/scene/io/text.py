"""Text from users' files, kept so that it can be written back in the same bytes. Nothing here needs Blender."""

import json

_WINDOWS_1252 = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(0x80, 0x100)}


def decode(content: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32 as text. The bytes of any other encoding are kept as surrogate escapes.

    Raises:
        UnicodeDecodeError: The content is UTF-16 or UTF-32, and is damaged.
    """
    return content.decode(json.detect_encoding(content), "surrogateescape")


def storable(text: str) -> str:
    """Text that Blender can store, which surrogate escapes are not: each is shown as its Windows-1252 character."""
    return text.translate(_WINDOWS_1252)
