"""What it takes to be let in: credentials, certificates and proxies."""

import re
import ssl
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn
from urllib.request import getproxies_environment

from pydantic import SecretStr

from crawler.errors import SettingsError
from crawler.settings.sections import ConfluenceSettings


@dataclass(frozen=True, repr=False)
class Access:
    settings: ConfluenceSettings
    headers: dict[str, str]
    """For the site and its gateway only."""
    secrets: list[str]
    tls: ssl.SSLContext | None
    proxies: dict[str, str]
    advice: str
    """What to do when the site does not accept us."""

    @property
    def renewable(self) -> bool:
        """Whether a secret is in a file, which another program may keep fresh."""
        settings = self.settings
        return bool(
            (settings.token_file and not settings.token) or (settings.cookie_file and not settings.cookie)
        )

    @property
    def advice_on_expiry(self) -> str:
        if self.renewable:
            return f"The file was read again, and holds nothing newer that works. {self.advice}"
        if self.settings.token and not self.settings.username:
            return (
                "Renew CONFLUENCE_TOKEN. An OAuth token lasts an hour: for a longer run, keep a fresh one "
                "in the file that CONFLUENCE_TOKEN_FILE names."
            )
        return self.advice


def load_access(settings: ConfluenceSettings) -> Access:
    """Reads files, so call it off the loop."""
    headers = {name: value.get_secret_value() for name, value in settings.headers.items()}
    token = cookie = ""
    if not settings.anonymous:
        token = _secret(settings.token, settings.token_file, "CONFLUENCE_TOKEN")
        cookie = _secret(settings.cookie, settings.cookie_file, "CONFLUENCE_COOKIE")
        cookie = re.sub(r"(?i)^cookie:\s*", "", cookie)
        if cookie and not token and not re.search(r"[^=]=[^=]", cookie):
            raise SettingsError(
                "CONFLUENCE_COOKIE needs the cookie's name too. Write name=value, such as JSESSIONID=..."
            )
        if not (token or cookie or headers or settings.client_cert):
            raise SettingsError(
                "No credentials: set CONFLUENCE_TOKEN (with CONFLUENCE_USERNAME for a Cloud API token) or "
                "CONFLUENCE_COOKIE, or set CONFLUENCE_ANONYMOUS=true to export what the public can read. "
                "Credentials that were given with another site's address are not used."
            )
    if token and settings.username:
        headers["Authorization"] = "Basic " + b64encode(f"{settings.username}:{token}".encode()).decode()
    elif token:
        headers["Authorization"] = f"Bearer {token}"
    if cookie:
        headers["Cookie"] = cookie
    return Access(
        settings=settings,
        headers=headers,
        secrets=[token, *headers.values(), *re.split(r"[ ;=]", " ".join(headers.values()))],
        tls=_tls_context(settings),
        proxies=_proxies(),
        advice=_advice(settings, token, cookie),
    )


def _advice(settings: ConfluenceSettings, token: str, cookie: str) -> str:
    if settings.anonymous:
        return "The site may not be public: unset CONFLUENCE_ANONYMOUS and set CONFLUENCE_TOKEN."
    if token and settings.username:
        return "Check CONFLUENCE_USERNAME and CONFLUENCE_TOKEN; the token may have expired."
    if token:
        return "Check CONFLUENCE_TOKEN; it may have expired, and a Cloud API token needs CONFLUENCE_USERNAME."
    if cookie:
        return "Sign in with a browser again and renew CONFLUENCE_COOKIE."
    gate = "CONFLUENCE_HEADERS" if settings.headers else "CONFLUENCE_CLIENT_CERT"
    return f"Check {gate}, or set CONFLUENCE_TOKEN."


def _secret(value: SecretStr | None, file: Path | None, variable: str) -> str:
    if value and value.get_secret_value():
        return value.get_secret_value()
    if file is None:
        return ""
    try:
        secret = file.read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        # The path is not shown: people put the secret itself into this variable by mistake.
        problem = f"cannot be read ({error.strerror})"
    except ValueError:
        problem = "is not UTF-8 text"
    else:
        if secret and secret.isprintable():
            return secret
        problem = "is not one line of text" if secret else "is empty"
    raise SettingsError(f"The file that {variable}_FILE names {problem}. It should hold the secret alone.")


def _tls_context(settings: ConfluenceSettings) -> ssl.SSLContext | None:
    if settings.client_key and not settings.client_cert:
        raise SettingsError("CONFLUENCE_CLIENT_KEY needs its certificate: set CONFLUENCE_CLIENT_CERT too.")
    if not (settings.ca_bundle or settings.client_cert):
        return None
    # The system's authorities stay trusted, as files may come from a public media host.
    context = ssl.create_default_context()
    if settings.ca_bundle:
        try:
            context.load_verify_locations(settings.ca_bundle)
        except OSError as error:
            raise SettingsError(
                f"CONFLUENCE_CA_BUNDLE: cannot use {settings.ca_bundle} ({error.strerror}). "
                "Name a file of PEM certificates."
            ) from None
    if settings.client_cert:
        try:
            context.load_cert_chain(settings.client_cert, settings.client_key, password=_refuse_to_prompt)
        except OSError as error:
            raise SettingsError(
                f"CONFLUENCE_CLIENT_CERT: cannot use {settings.client_cert} ({error.strerror}). "
                "Name a PEM certificate, with its key in the same file or in CONFLUENCE_CLIENT_KEY."
            ) from None
    return context


def _refuse_to_prompt() -> NoReturn:
    raise SettingsError("The client key has a passphrase. Name a decrypted copy in CONFLUENCE_CLIENT_KEY.")


def _proxies() -> dict[str, str]:
    """The proxy for each scheme, and under `no` the hosts that need none."""
    found = getproxies_environment()
    proxies = {"no": found.get("no", "")}
    for scheme in ("http", "https"):
        source = scheme if scheme in found else "all"
        if proxy := found.get(source):
            proxies[scheme] = proxy if "://" in proxy else f"http://{proxy}"
    return proxies
