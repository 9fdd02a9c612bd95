"""Removes secrets from text on its way to a review, a log or a trace."""

import os
import re
from functools import cache

MASK = "[redacted]"
_SECRET_NAME = re.compile(r"(TOKEN|TOKEN_BEDROCK|SECRET|PASSWORD|_KEY)$")
_SHAPES = re.compile(
    # Every shape starts with ten characters that are not spaces. Asking that first passes over most text.
    r"(?=\S{10})(?:"
    r"\bgh[pousr]_[A-Za-z0-9._-]{20,}"
    r"|\bgithub_pat_\w{20,}"
    r"|\bpg[ahvpslt]_[\w.-]{20,}"
    r"|\bsk-[\w-]{20,}"
    r"|\b(?:AKIA|ASIA)[0-9A-Z]{16}\b"
    r"|\b(?:glpat-|GOCSPX-|pypi-AgE|[sr]k_live_|do[por]_v1_)[\w-]{20,}|\b(?:npm|hf)_[A-Za-z0-9]{34,}"
    r"|\bSG\.[\w-]{22}\.[\w-]{43}|(?<=hooks\.slack\.com/services/)T\w+/B\w+/\w{24}"
    r"|\bxox[abprs]-[\w-]{10,}"
    r"|(?<![\w-])eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[A-Za-z0-9+/=\s\\]*(?:-----END [A-Z ]{0,20}PRIVATE KEY-----)?"
    r")"
)
_URL_PASSWORD = re.compile(r"(://[^/\s:@]{0,200}:)[^/\s@]{1,1000}@")


@cache
def _own_secrets() -> set[str]:
    values = (value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name))
    return {value for value in values if len(value) >= 12}


def remember_secret(secret: str) -> None:
    """Adds a long-lived secret that did not come from the environment to those that are redacted."""
    if len(secret) >= 12:
        _own_secrets().add(secret)


def find_secrets(text: str) -> set[str]:
    """Our own secrets in the text, and whatever has the shape of one and is not plainly a placeholder."""
    shaped = {found for found in _SHAPES.findall(text) if _looks_live(found)}
    return shaped | {secret for secret in tuple(_own_secrets()) if secret in text}


def _looks_live(shaped: str) -> bool:
    if shaped.startswith("-----"):
        return bool(re.search(r"[A-Za-z0-9+/]{60}", shaped))
    is_random = len(set(shaped)) >= 12 and re.search(r"\d|[A-Z]{2}", shaped)
    return bool(is_random) and "example" not in shaped.lower()


def redact(text: str) -> str:
    for secret in sorted(_own_secrets(), key=len, reverse=True):
        text = text.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\1{MASK}@", _SHAPES.sub(MASK, text))
