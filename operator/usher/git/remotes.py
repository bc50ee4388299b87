"""Reaching a remote, with a credential that goes to its host and to no other."""

import os
import pwd
import re
import shlex
import ssl
from dataclasses import dataclass, field
from pathlib import Path

from usher.api.address import Address
from usher.api.repository import CA_BUNDLE
from usher.git.program import Git, GitError

_HELPER = '!f() { printf "username=%s\\npassword=%s\\n" "$USHER_USERNAME" "$USHER_TOKEN"; }; f'

_REFUSED = re.compile(
    r"Authentication failed|could not read Username|Permission denied|Host key verification failed"
    r"|(returned error:|HTTP) 4(?!08|29)"
)
_PASSING = re.compile(
    r"Could not resolve|Failed to connect|Couldn't connect|Connection (refused|reset|closed)|timed out"
    r"|Network is unreachable|No route to host|Empty reply|(Recv|Send) failure|transfer closed|too slow"
    r"|early EOF|unexpected disconnect|hung up unexpectedly|non-properly terminated|not closed cleanly"
    r"|(returned error:|HTTP) (5\d\d|408|429)|Server error|dial tcp|: EOF|GnuTLS recv error"
    r"|fatal error in commit_refs|internal API unreachable"
    # An answer that ends too soon, as when a forge that is stopping loses its own git.
    r"|expected (flush|response end packet|'(packfile|acknowledgments)')|bytes of (length header|body)"
    r"|hung up upon initial contact|^Could not read from remote repository",
    re.IGNORECASE,
)
# What Gitea's hook, or GitLab's, says when it cannot reach its own server.
_HOOK_CUT_OFF = re.compile("Internal Server (Connection )?Error|(?i:internal API unreachable)")


@dataclass(frozen=True)
class Login:
    username: str = ""
    token: str | None = field(default=None, repr=False)
    ssh_key: str | None = field(default=None, repr=False)
    known_hosts: str = ""
    ca: str | None = None


def may_pass(error: GitError) -> bool:
    """Whether the remote was down, as opposed to refusing."""
    words = str(error)
    if "hook declined" in words:  # a hook may say anything, so only a forge's own words count
        return bool(_HOOK_CUT_OFF.search(words))
    return bool(_PASSING.search(words)) and not refused_login(error)


def refused_login(error: GitError) -> bool:
    return bool(_REFUSED.search(str(error)))


def reaching(git: Git, address: Address, login: Login) -> Git:
    web = f"https://{address.host}" if address.is_ssh else address.origin
    settings = [("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "60")]
    if trusted := os.environ.get("GIT_SSL_CAINFO"):  # as a variable, it would override the two below
        settings.append(("http.sslCAInfo", trusted))
    if bundle := os.environ.get(CA_BUNDLE, ""):  # for every host, since submodules and LFS may be on others
        settings.append(
            ("http.sslCAInfo", _private(git.home / "bundle.pem", f"{_public_authorities()}\n{bundle}"))
        )
    if login.ca:
        settings.append((f"http.{web}.sslCAInfo", _private(git.home / "ca.pem", f"{login.ca}\n{bundle}")))
    if login.token:
        # Git asks for the credential of the address that it ends up at, so a redirect elsewhere gets none.
        settings.append((f"credential.{web}.helper", _HELPER))
    if not address.is_ssh:  # many projects name their submodules by ssh
        spellings = f"git@{address.host}:", f"ssh://git@{address.host}/"
        settings += [(f"url.{web}/.insteadOf", each) for each in spellings]
    return git.using(
        settings,
        USHER_USERNAME=login.username,
        USHER_TOKEN=login.token or "",
        GIT_SSH_COMMAND=_ssh(git.home, address, login),
        GIT_SSH_VARIANT="ssh",
    )


def _public_authorities() -> str:
    file = os.environ.get("GIT_SSL_CAINFO") or ssl.get_default_verify_paths().cafile
    return Path(file).read_text("utf-8") if file else ""


def refs(git: Git, url: str, *flags: str) -> dict[str, str]:
    lines = git("ls-remote", *flags, "--", url).splitlines()
    return {name: commit for commit, name in (line.split("\t") for line in lines)}


def _ssh(home: Path, address: Address, login: Login) -> str:
    key = _private(home / "ssh-key", login.ssh_key or "")
    config = f"""
        BatchMode yes
        ConnectTimeout 30
        ServerAliveInterval 20
        StrictHostKeyChecking yes
        UserKnownHostsFile "{_private(home / "known-hosts", login.known_hosts)}"
        IdentitiesOnly yes
        PubkeyAuthentication no
    """
    own_host = (
        f'Match host {address.host.strip("[]")}\nPubkeyAuthentication yes\nIdentityFile "{key}"\nMatch all'
    )
    file = _private(home / "ssh-config", (own_host if login.ssh_key else "") + config)
    return shlex.join([*_with_a_name(home), "ssh", "-F", file])


def _with_a_name(home: Path) -> list[str]:
    """ssh will not run as a user without a name, and a Pod may run as any number."""
    try:
        pwd.getpwuid(os.getuid())
    except KeyError:
        users = _private(home / "passwd", f"usher:x:{os.getuid()}:{os.getgid()}::{home}:/bin/sh")
        files = f"NSS_WRAPPER_PASSWD={users}", "NSS_WRAPPER_GROUP=/etc/group"
        return ["env", "LD_PRELOAD=libnss_wrapper.so", *files]
    return []


def _private(path: Path, text: str) -> str:
    path.touch(0o600)
    path.write_text(f"{text}\n", "utf-8")
    return str(path)
