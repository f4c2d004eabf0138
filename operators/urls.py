"""Addresses as they may be shown, with no password, key or signature."""

import hashlib
import re

_LIKE_A_KEY = re.compile(r"(?<=/)[^/]*([a-zA-Z0-9]{16}|[\w-]{32})[^/]*")


def is_url(text: str) -> bool:
    """`Path` folds the two slashes of a URL into one, so one is enough."""
    return re.match(r"[a-zA-Z][a-zA-Z0-9+]+:/", text) is not None


def redact(url: str, names_a_file: bool = False) -> str:
    """A URL without its user, password, query, or any setting written into its path.

    A part of the path that could be a key becomes a short digest, so that two streams still differ.
    The paths of files are left whole, since the names of scenes look like keys too.
    """
    scheme, _, rest = url.partition(":/")
    hidden, _, rest = rest.lstrip("/").rpartition("@")
    if re.search(r"[?#=]", hidden):  # The @ may be inside a secret rather than after one.
        return f"{scheme}://..."
    address = re.sub(r"/[^/]*(=|%3[dD]).*", "/...", re.split(r"[?#;]", rest)[0])
    return f"{scheme}://{address if names_a_file else _LIKE_A_KEY.sub(_digest, address)}"


def without_secrets(text: object) -> str:
    """A library's message, on one line and without the login or query of any address in it."""
    bare = re.sub(r"(?<=://)[^/\s]*@|\?[^\s'\"]+", "", str(text))
    return " ".join(bare.split())


def _digest(key: re.Match[str]) -> str:
    return f"~{hashlib.sha256(key[0].encode(errors='replace')).hexdigest()[:6]}"
