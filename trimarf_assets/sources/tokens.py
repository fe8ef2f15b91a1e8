"""The user's Hugging Face and GitHub tokens, and the only addresses that each is sent to."""

import base64
import os

from trimarf_assets.errors import TrimarfError

GITHUB_GIT = "https://github.com/"
GITHUB_FILES = ("https://raw.githubusercontent.com/", "https://media.githubusercontent.com/")


def authorization(address: str) -> str | None:
    """The header for one request. Ask again for each redirect, as a CDN or a mirror gets none."""
    # With HF_ENDPOINT set, the token belongs to that hub and not to the public one.
    if address.startswith(f"{(os.environ.get('HF_ENDPOINT') or 'https://huggingface.co').rstrip('/')}/"):
        from huggingface_hub.utils import build_hf_headers

        return _checked(build_hf_headers().get("authorization"), "Hugging Face")
    if not address.startswith((GITHUB_GIT, *GITHUB_FILES)):
        return None
    if not (token := _checked(os.environ.get("GH_TOKEN") or os.environ.get("GITHUB_TOKEN"), "GitHub")):
        return None
    if address.startswith(GITHUB_GIT):  # git's protocol takes a token only as a password
        return f"Basic {base64.b64encode(f'x-access-token:{token}'.encode()).decode()}"
    return f"token {token}"


def repository_of(address: str) -> str | None:
    """For a file on GitHub, the address at which git first asks for its repository."""
    host = next(filter(address.startswith, GITHUB_FILES), None)
    if host is None:
        return None
    path = address.removeprefix(host if host == GITHUB_FILES[0] else f"{host}media/")
    return f"{GITHUB_GIT}{'/'.join(path.split('/')[:2])}.git/info/refs?service=git-upload-pack"


def _checked(token: str | None, host: str) -> str | None:
    """The HTTP client's own complaint about such a header would quote it."""
    token = (token or "").strip()
    if not (token.isascii() and token.isprintable()):
        raise TrimarfError(f"The {host} token holds characters that no token has.")
    return token or None
