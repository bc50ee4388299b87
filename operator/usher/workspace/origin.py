"""A Repository's remote and its forge, reached with its credential."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from usher.api.address import Address
from usher.api.repository import Forge
from usher.forges.protocol import Client, Pull
from usher.git import remotes
from usher.git.program import Git, GitError
from usher.workspace import app_tokens
from usher.workspace.credentials import APP, SSH, TOKEN, USERNAME, Credential
from usher.workspace.errors import Failure, step

T = TypeVar("T")


class Origin:
    """Make one for each piece of work, so that a Secret may be rotated and an App's token is always new."""

    def __init__(self, address: Address, forge: Forge | None, credential: Credential) -> None:
        self.address, self.url, self.forge, self.credential = address, address.url, forge, credential
        self.token = self._installation_token() if credential.is_app else credential.values.get(TOKEN)

    def reach(self, git: Git) -> Git:
        values = self.credential.values
        # GitHub wants this name for an App's token. For any other, the three forges take any name.
        username, ca = values.get(USERNAME, "x-access-token"), self.forge.ca if self.forge else None
        login = remotes.Login(username, self.token, values.get(SSH[0]), values.get(SSH[1], ""), ca)
        git = remotes.reaching(git, self.address, login)
        return app_tokens.PatientGit(**vars(git)) if self.credential.is_app else git

    def ask(self, question: Callable[[Client, str], Awaitable[T]]) -> T:
        from usher.forges import clients  # aiohttp takes longer to import than a small checkout takes

        async def answer(forge: Forge) -> T:
            async with clients.connect(forge, lambda: self.token) as client:
                return await question(client, self.address.path)

        def once() -> T:
            return asyncio.run(answer(self.require_api()))

        return app_tokens.patiently(once) if self.credential.is_app else once()

    def pull_from(self, branch: str) -> Pull | None:
        return self.ask(lambda forge, repository: forge.pull_from(repository, branch))

    def require_api(self) -> Forge:
        if self.forge is None:
            raise Failure(
                f"{self.address.host} is not among the chart's forges, so it can have no pull request. "
                "Add it there, or deliver to a Branch."
            )
        if not self.token:
            raise Failure(
                "A pull request needs a token in the Repository's Secret. Add one, or deliver to a Branch."
            )
        return self.forge

    def try_pushing(self, git: Git) -> None:
        """Get as far as the remote's check of the credential, and change nothing."""
        empty = git.home / "empty"
        git("init", "--quiet", "--bare", "--template=", str(empty))
        try:
            git.at(empty)("push", "--quiet", "--dry-run", "--", self.url, ":refs/usher/none")
        except GitError as error:
            if "hash algorithm" not in str(error):  # that comes after the check
                raise

    def _installation_token(self) -> str:
        if self.forge is None or self.forge.type != "GitHub":
            raise Failure(
                f"The Secret holds a GitHub App, but {self.address.host} is not GitHub in the chart's forges."
            )
        from usher.forges import apps

        app, installation, key = (self.credential.values[each] for each in APP)
        with step("The GitHub App got no token"):
            return asyncio.run(
                apps.installation_token(self.forge, self.address.path, app, installation, key)
            )[0]
