"""A stand-in for the pull requests of GitHub's REST API. It has its own threads, so no event loop owns it."""

import contextlib
import hashlib
import json
import math
import re
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.rig import build
from tests.rig.waiting import until

HANG_UP = 0  # as a status: close the connection without a word
_LIMIT = 5000


@dataclass
class Call:
    repository: str | None
    number: int | None  # None for a listing
    query: dict
    authorization: str | None
    at: float
    status: int | None = None


@dataclass
class Rule:
    """Changes the answers about one repository. What it leaves as None stays as it would have been."""

    repository: str
    status: int | None = None
    page: int | None = None
    headers: dict = field(default_factory=dict)
    body: bytes | None = None
    before: Callable | None = None  # runs first, and may block
    times: float = math.inf


class GitHub:
    """Use as `with GitHub() as github`. Enterprise Server has the `prefix` /api/v3."""

    def __init__(self, prefix=""):
        self.calls, self.remaining = [], _LIMIT
        self._prefix, self._pulls, self._rules = prefix, defaultdict(list), []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.url = f"http://127.0.0.1:{self._server.server_port}{prefix}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def open(self, repository, branch=None, commit=None, *, fork=None, **fields):
        """Open a pull request and return its row, which a test may go on to change."""
        pulls, now = self._pulls[repository.lower()], build.timestamp()
        number = len(pulls) + 1
        head = {"ref": branch or f"topic-{number}", "sha": commit or f"{number:040x}"}
        pull = {"number": number, "state": "open", "draft": False, "mergeable": True}
        pull |= {"created_at": now, "updated_at": now, "closed_at": None, "merged_at": None}
        pulls.append(pull | {"head": head | {"repo": {"full_name": fork or repository}}} | fields)
        return pulls[-1]

    def close(self, pull):
        pull.update(state="closed", closed_at=build.timestamp(), updated_at=build.timestamp())

    def merge(self, pull, at=None):
        pull["merged_at"] = build.timestamp(at or datetime.now(UTC))
        self.close(pull)

    def rule(self, repository, status=None, **how):
        self._rules.append(Rule(repository, status, **how))

    def lift(self, repository):
        self._rules = [rule for rule in self._rules if rule.repository != repository]

    @contextlib.contextmanager
    def holding(self, repository):
        """Hold back the next answer until the block ends. Yields a way to wait for its request."""
        asked, over = threading.Event(), threading.Event()

        async def is_asked():
            return asked.is_set()

        self.rule(repository, before=lambda: (asked.set(), over.wait()), times=1)
        try:
            yield lambda: until(is_asked, what=f"a request about {repository}")
        finally:
            over.set()

    def calls_about(self, repository):
        return [call for call in self.calls if call.repository == repository]

    def answer(self, target, headers):
        """(status, headers, body) for one GET."""
        url = urlsplit(target)
        route = re.fullmatch(rf"{self._prefix}/repos/([^/]+/[^/]+)/pulls(?:/(\d+))?", url.path)
        repository, number = route.groups() if route else (None, None)
        query = dict(parse_qsl(url.query))
        call = Call(repository, number and int(number), query, headers["Authorization"], time.monotonic())
        self.calls.append(call)
        rule = self._rule_for(call)
        if rule.before:
            rule.before()
        content, extra = self._content(call)
        status = rule.status if rule.status is not None else 404 if content is None else 200
        body = json.dumps(content if status == 200 else {"message": "No."}).encode()
        body = body if rule.body is None else rule.body
        extra = extra | {"ETag": f'W/"{hashlib.sha256(body).hexdigest()}"'} if status == 200 else {}
        if status == 200 and headers["If-None-Match"] == extra["ETag"]:
            status, extra, body = 304, {"ETag": extra["ETag"]}, b""
        self.remaining -= status != 304
        call.status = status
        quota = {"Limit": _LIMIT, "Remaining": self.remaining, "Reset": int(time.time()) + 3600}
        return (
            status,
            {f"X-RateLimit-{key}": each for key, each in quota.items()} | extra | rule.headers,
            body,
        )

    def _rule_for(self, call):
        page = int(call.query.get("page", 1))
        for rule in self._rules:
            if rule.repository == call.repository and rule.page in (None, page) and rule.times:
                rule.times -= 1
                return rule
        return Rule(call.repository)

    def _content(self, call):
        if call.repository is None:
            return None, {}
        pulls = self._pulls[call.repository.lower()]
        if call.number is None:
            return self._listing(pulls, call)
        pull = next((each for each in pulls if each["number"] == call.number), None)
        return pull and pull | {"merged": bool(pull["merged_at"])}, {}

    def _listing(self, pulls, call):
        query = call.query
        sort = query.get("sort", "created")
        rows = sorted(
            (each for each in pulls if query.get("state", "open") in ("all", each["state"])),
            key=lambda each: (each[f"{sort}_at"], each["number"]),
            reverse=query.get("direction", "desc" if sort == "created" else "asc") == "desc",
        )
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        last = math.ceil(len(rows) / size)
        pages = {"prev": page - 1, "first": 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        link = ", ".join(
            f'<{self.url}/repos/{call.repository}/pulls?{urlencode(query | {"page": each})}>; rel="{name}"'
            for name, each in pages.items()
        )
        # Only the answer about a single pull request says whether it can be merged.
        shown = [
            {key: value for key, value in each.items() if key != "mergeable"}
            for each in rows[(page - 1) * size : page * size]
        ]
        return shown, {"Link": link} if link else {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.github.answer(self.path, self.headers)
        if status != HANG_UP:
            self.send_response(status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(body),
                **headers,
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        """`calls` is the log."""
