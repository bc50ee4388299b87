"""What a Repository's Secret holds."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from usher.api import text
from usher.workspace.errors import Failure

TOKEN, USERNAME = "token", "username"
APP = "appId", "installationId", "privateKey"
SSH = "ssh-privatekey", "known_hosts"


@dataclass(frozen=True, repr=False)
class Credential:
    values: Mapping[str, str]

    @classmethod
    def of(cls, secret: Mapping[str, bytes] | None, *, ssh: bool) -> "Credential":
        """None means that the Repository names no Secret."""
        known = TOKEN, USERNAME, *APP, *SSH
        values = {key: _text(key, data) for key, data in (secret or {}).items() if key in known}
        if values.get(TOKEN) == "":
            raise Failure(f"The {TOKEN} is empty.")
        values = {key: value for key, value in values.items() if value}
        for key in {TOKEN, USERNAME} & values.keys():
            if not (values[key].isascii() and values[key].isprintable()) or " " in values[key]:
                raise Failure(f"The {key} must be one word, with no space, line break or non-ASCII letter.")
        for keys, needed in (APP, values.keys() & APP), (SSH, ssh):
            if needed and (missing := [key for key in keys if key not in values]):
                what = "A GitHub App" if keys == APP else "An ssh address"
                raise Failure(
                    f"{what} needs {text.listing(keys)}, and the Secret lacks {text.listing(missing)}."
                )
        if secret is not None and not ssh and not values.keys() & {TOKEN, *APP}:
            raise Failure(
                f"The Secret has no {TOKEN}, and no GitHub App. Its keys are {text.listing(secret)}."
            )
        return cls(values)

    @classmethod
    def mounted(cls, folder: Path, *, ssh: bool) -> "Credential":
        found = {each.name: each.read_bytes() for each in folder.glob("[!.]*")} if folder.exists() else None
        return cls.of(found, ssh=ssh)

    @property
    def is_app(self) -> bool:
        return APP[0] in self.values

    @property
    def opens_api(self) -> bool:
        return self.is_app or TOKEN in self.values

    @property
    def secrets(self) -> list[str]:
        return [self.values[key] for key in (TOKEN, APP[2], SSH[0]) if key in self.values]


def _text(key: str, data: bytes) -> str:
    try:
        return text.decode(data).strip()
    except ValueError as error:
        raise Failure(f"The {key} cannot be read: {error}") from None
