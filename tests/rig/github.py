"""A stand-in for GitHub: pull requests, issues, an App's tokens, and real git over http.

It follows GitHub's documentation, and has never been compared with the real service.
"""

import functools
import re
import secrets
import time
from datetime import UTC, datetime, timedelta

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.rig import build, github_rows
from tests.rig.forge import HANG_UP, Refusal
from tests.rig.github_activity import GitHubActivity

__all__ = ["HANG_UP", "GitHub"]

_NO_DRAFTS = "Draft pull requests are not supported in this repository."


class GitHub(GitHubActivity):
    """Use as `with GitHub() as github`. Enterprise Server has the `prefix` /api/v3."""

    TYPE, QUOTA_HEADER, PAGE_SIZE = "GitHub", "X-RateLimit", 30
    ONE_NUMBERING = True
    app_id, installation_id = "4242", "77"

    def __init__(self, prefix="", tls=None):
        super().__init__(prefix, tls)
        self.drafts = True  # whether the plan has them
        self.token_lifetime = timedelta(hours=1)
        self.issued = {}  # the App's tokens: the names that each is for, and when it expires
        self.lagging = False  # while set, git and the API each refuse a new token once
        self.refused_as_new = set()  # (token, "git" or "api")

    @property
    def private_key(self):
        """The App's, as GitHub hands it out."""
        form = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
        return _app_key().private_bytes(*form, serialization.NoEncryption()).decode()

    def expire_tokens(self):
        """Those of the App that have been issued so far."""
        self.issued = {token: (names, datetime.now(UTC)) for token, (names, _) in self.issued.items()}

    def _right(self, token, repository):
        if token not in self.issued:
            return super()._right(token, repository)
        names, expiry = self.issued[token]
        if expiry <= datetime.now(UTC):
            return None
        return "write" if not names or repository.lower().partition("/")[2] in names else "none"

    def _check(self, token, repository, writing, door="api"):
        with self._lock:
            if self.lagging and token in self.issued and (token, door) not in self.refused_as_new:
                self.refused_as_new.add((token, door))
                raise (
                    Refusal(404, "Repository not found.")
                    if door == "git"
                    else Refusal(401, "Bad credentials")
                )
        return super()._check(token, repository, writing)

    def _error(self, refusal):
        return refusal.content | {"documentation_url": "https://docs.github.com/rest"}

    def _route(self, call):
        if call.method == "POST" and call.path == f"{self._prefix.removesuffix('/v3')}/graphql":
            if call.content["query"].startswith("query"):
                return self._route_query(call)
            node = re.fullmatch(r"PR_(.+)#(\d+)", call.content["variables"]["id"])
            call.repository, call.number = node[1], int(node[2])
            return self._to_draft
        if route := re.fullmatch(rf"{self._prefix}/app/installations/(\d+)/access_tokens", call.path):
            return functools.partial(self._issue, route[1]) if call.method == "POST" else None
        if not (route := re.fullmatch(rf"{self._prefix}/repos/([^/]+/[^/]+)(/pulls(?:/(\d+))?)?", call.path)):
            return self._route_activity(call)
        call.repository, call.number = route[1], route[3] and int(route[3])
        if call.number:
            return {"GET": self._get, "PATCH": self._edit}.get(call.method)
        return ({"GET": self._list, "POST": self._create} if route[2] else {"GET": self._project}).get(
            call.method
        )

    def _project(self, call):
        right = self._admit(call)
        row = github_rows.repository(self, call.repository, self._hosted.get(call.repository.lower()))
        if call.authorization:
            person = not call.authorization.startswith("Bearer ghs_")
            row["permissions"] = {"admin": False, "pull": person, "push": person and right == "write"}
        return 200, row, {}

    def _list(self, call):
        self._admit(call)
        query = call.query
        sort = query.get("sort", "created")
        rows = sorted(
            (each for each in self._pulls[call.repository.lower()] if _fits(each, query)),
            key=lambda each: (each[f"{sort}_at"], each["number"]),
            reverse=query.get("direction", "desc" if sort == "created" else "asc") == "desc",
        )
        page, links = self._page(rows, call)
        return 200, [self._row(each, call, github_rows.listed) for each in page], links

    def _get(self, call):
        return 200, self._row(self._find(call), call), {}

    def _create(self, call):
        self._admit(call)
        name, content = call.repository, call.content
        branch, base, draft = content["head"], content["base"], content.get("draft", False)
        words = _words(content)
        for field in "head", "base":
            if not self._has_branch(name, content[field]):
                raise _invalid(field=field, code="invalid")
        if self._open_between(name, branch, base):
            raise _invalid(message=f"A pull request already exists for {name.partition('/')[0]}:{branch}.")
        if (hosted := self._hosted.get(name.lower())) and not hosted.is_ahead(branch, base):
            raise _invalid(message=f"No commits between {base} and {branch}")
        if draft and not self.drafts:
            raise _invalid(message=_NO_DRAFTS)
        return 201, self._row(self.open(name, branch, base=base, draft=draft, **words), call), {}

    def _edit(self, call):
        pull = self._find(call)
        pull.update(_words(call.content), updated_at=build.timestamp(self.now()))
        return 200, self._row(pull, call), {}

    def _to_draft(self, call):
        assert "convertPullRequestToDraft(input: {pullRequestId: $id})" in call.content["query"]
        pull = self._find(call)
        if not self.drafts:
            errors = [{"type": "UNPROCESSABLE", "message": _NO_DRAFTS}]
            return 200, {"data": {"convertPullRequestToDraft": None}, "errors": errors}, {}
        pull["draft"] = True
        return 200, {"data": {"convertPullRequestToDraft": {"pullRequest": {"isDraft": True}}}}, {}

    def _issue(self, installation, call):
        proof, required = (call.authorization or "").removeprefix("Bearer "), {"require": ["exp", "iat"]}
        try:
            claims = jwt.decode(proof, _app_key().public_key(), ["RS256"], required, issuer=self.app_id)
        except jwt.PyJWTError:
            raise Refusal(401, "A JSON web token could not be decoded") from None
        if claims["exp"] > time.time() + 600:
            raise Refusal(401, "'Expiration time' claim ('exp') is too far in the future")
        if installation != self.installation_id:
            raise Refusal(404, "Not Found")
        names = [name.lower() for name in (call.content or {}).get("repositories", ())]
        if not set(names) <= {name.partition("/")[2] for name in self._hosted}:
            raise Refusal(422, "There is at least one repository that does not exist or is not accessible.")
        token, expiry = f"ghs_{secrets.token_hex(18)}", datetime.now(UTC) + self.token_lifetime
        self.issued[token] = names, expiry
        return 201, {"token": token, "expires_at": build.timestamp(expiry)}, {}

    def _row(self, pull, call, shape=github_rows.single):
        return shape(self, self._following(pull), self._hosted.get(call.repository.lower()))


@functools.cache
def _app_key():
    return rsa.generate_private_key(65537, 2048)


def _fits(pull, query):
    label = f"{pull['head']['repo']['full_name'].partition('/')[0]}:{pull['head']['ref']}"
    return query.get("state", "open") in ("all", pull["state"]) and query.get("head", label) == label


def _words(content):
    for field, most in ("title", 256), ("body", 65536):
        if len(content.get(field, "")) > most:
            raise _invalid(field=field, message=f"{field} is too long (maximum is {most} characters)")
    if content.get("title") == "":
        raise _invalid(field="title", code="missing_field")
    return {field: content[field] for field in ("title", "body") if field in content}


def _invalid(code="custom", **error):
    return Refusal(422, "Validation Failed", errors=[{"resource": "PullRequest", "code": code, **error}])
