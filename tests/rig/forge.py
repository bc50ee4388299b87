"""What the stand-ins for GitHub and GitLab share. Each has its own threads, so no event loop owns it."""

import base64
import contextlib
import functools
import hashlib
import json
import math
import re
import secrets
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.rig import build
from tests.rig.hosted import README, Hosted
from tests.rig.tracker import Tracker
from tests.rig.waiting import until

HANG_UP = 0  # as a status: close the connection without a word
_LIMIT = 5000


@dataclass
class Call:
    """One request to the API."""

    method: str
    path: str
    query: dict
    content: dict | None
    authorization: str | None
    at: float
    repository: str | None = None
    number: int | None = None
    status: int | None = None
    reply: bytes = b""


@dataclass
class Rule:
    """Changes the API's answers about one repository. What it leaves as None stays as it would have been."""

    repository: str
    status: int | None = None  # given in place of doing what was asked
    page: int | None = None
    method: str | None = None
    headers: dict = field(default_factory=dict)
    body: bytes | None = None
    before: Callable | None = None  # runs first, and may block
    lost: bool = False  # do what was asked, and then hang up
    times: float = math.inf


class Refusal(Exception):
    def __init__(self, status, message, **more):
        self.status, self.content = status, {"message": message, **more}


class StandIn:
    """A repository from `add_repository` checks tokens. Any other exists at once, for anyone, with no git."""

    TYPE = QUOTA_HEADER = PAGE_SIZE = None
    ONE_NUMBERING = False  # whether issues and pull requests share their numbers

    def __init__(self, prefix, tls=None):
        self.calls, self.remaining = [], _LIMIT
        self.down = False  # while set, git and the API answer 503
        self.token, self.read_only_token = secrets.token_hex(20), secrets.token_hex(20)
        self._prefix, self._pulls, self._rules, self._hosted = prefix, defaultdict(list), [], {}
        self.ahead = timedelta()  # how far its clock is ahead of this machine's
        self._trackers = defaultdict(lambda: Tracker(self.now))
        self._lock = threading.RLock()
        self._server, self._cleanup = _Server(("127.0.0.1", 0), _Handler), contextlib.ExitStack()
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.web = f"{'https' if tls else 'http'}://{self.host}"
        self.url = self.api_url = f"{self.web}{prefix}"
        self.entry = {"host": self.host, "type": self.TYPE, "apiUrl": self.url}  # for --forge

    def __enter__(self):
        self._directory = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="usher-forge-"))
        self._serve(self._server)
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    @functools.cached_property
    def store(self):
        """The address of this server on a second port, and so outside its API."""
        self._serve(server := _Server(("127.0.0.1", 0), _Handler))
        return f"http://127.0.0.1:{server.server_port}"

    def now(self):
        return datetime.now(UTC) + self.ahead

    @contextlib.contextmanager
    def tracker(self, repository):
        """Its issues, comments, checks and reviews. No request sees half of what the block does."""
        with self._lock:
            yield self._trackers[repository.lower()]

    def next_number(self, repository, *, of_pull):
        pulls, issues = len(self._pulls[repository.lower()]), self._trackers[repository.lower()].issues_made
        return 1 + (pulls + issues if self.ONE_NUMBERING else pulls if of_pull else issues)

    def add_repository(self, name, *, private=True, default_branch="main", files=README):
        """(clone URL, bare path) of a real repository. With `files=None` it has no commit."""
        bare = Path(self._directory, f"{name.lower()}.git")
        self._hosted[name.lower()] = Hosted(bare, private, default_branch, files)
        return f"{self.web}/{name}.git", bare

    def commit(self, repository, branch, files):
        """Someone else pushes. A new branch starts from the default one. Returns the commit's id."""
        return self._hosted[repository.lower()].commit(branch, files)

    def open(self, repository, branch=None, commit=None, *, fork=None, base="main", **fields):
        """Open a pull request and return its row, which a test may go on to change."""
        pulls, now = self._pulls[repository.lower()], build.timestamp(self.now())
        number = self.next_number(repository, of_pull=True)
        head = {"ref": branch or f"topic-{number}", "sha": commit or f"{number:040x}"}
        pull = {"number": number, "state": "open", "draft": False, "mergeable": True}
        pull |= {"title": "A change", "body": None, "base": {"ref": base, "repo": {"full_name": repository}}}
        pull |= {"created_at": now, "updated_at": now, "closed_at": None, "merged_at": None}
        pulls.append(pull | {"head": head | {"repo": {"full_name": fork or repository}}} | fields)
        return pulls[-1]

    def pulls(self, repository):
        """The rows, oldest first. On either forge they have GitHub's names."""
        return [self._following(pull) for pull in self._pulls[repository.lower()]]

    def close(self, pull):
        now = build.timestamp(self.now())
        self._following(pull).update(state="closed", closed_at=now, updated_at=now)

    def merge(self, pull, at=None):
        """A real branch is squashed into its base, and kept."""
        pull["merged_at"] = build.timestamp(at or datetime.now(UTC))
        self.close(pull)
        hosted = self._hosted.get(pull["base"]["repo"]["full_name"].lower())
        if hosted and hosted.tip(pull["head"]["ref"]):
            hosted.squash(pull["head"]["ref"], pull["base"]["ref"])
        with self.tracker(pull["base"]["repo"]["full_name"]) as tracker:
            for number in re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?) #(\d+)", pull["body"] or ""):
                if int(number) in tracker.issues:
                    tracker.set_open(int(number), False)

    def rule(self, repository, status=None, **how):
        self._rules.append(Rule(repository, status, **how))

    def lose_reply(self, repository, method="POST"):
        """Carry out the next such write, and hang up."""
        self.rule(repository, method=method, lost=True, times=1)

    def lift(self, repository):
        self._rules = [rule for rule in self._rules if rule.repository != repository]

    @contextlib.contextmanager
    def holding(self, repository, method=None):
        """Hold back the next answer until the block ends. Yields a way to wait for its request."""
        asked, over = threading.Event(), threading.Event()

        async def is_asked():
            return asked.is_set()

        self.rule(repository, method=method, before=lambda: (asked.set(), over.wait()), times=1)
        try:
            yield lambda: until(is_asked, what=f"a request about {repository}")
        finally:
            over.set()

    def calls_about(self, repository):
        return [call for call in self.calls if call.repository == repository]

    def answer(self, method, target, headers, body):
        """(status, headers, body) for one request."""
        url = urlsplit(target)
        if self.down:
            return 503, {}, b""
        if route := re.fullmatch(r"/(.+?)(?:\.git)?/(info/refs|git-upload-pack|git-receive-pack)", url.path):
            return self._git(route[1], method, route[2], url.query, headers, body)
        query, content = dict(parse_qsl(url.query)), json.loads(body or "null")
        call = Call(method, url.path, query, content, headers["Authorization"], time.monotonic())
        action = self._route(call)
        self.calls.append(call)
        rule = self._rule_for(call)
        if rule.before:
            rule.before()
        with self._lock:
            status, extra, body = self._outcome(call, action, rule)
            if (method, status) == ("GET", 200):
                extra["ETag"] = f'W/"{hashlib.sha256(body).hexdigest()}"'
                if headers["If-None-Match"] == extra["ETag"]:
                    status, extra, body = 304, {"ETag": extra["ETag"]}, b""
            self.remaining -= status != 304
        call.status, call.reply = status, body
        quota = {"Limit": _LIMIT, "Remaining": self.remaining, "Reset": int(time.time()) + 3600}
        extra |= {f"{self.QUOTA_HEADER}-{key}": each for key, each in quota.items()}
        return HANG_UP if rule.lost else status, extra | rule.headers, body

    def _serve(self, server):
        server.forge = self
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self._cleanup.callback(server.server_close)
        self._cleanup.callback(server.shutdown)

    def _route(self, call):
        """Notes what the call is about. Returns the method that gives its (status, content, headers)."""
        raise NotImplementedError

    def _right(self, token, repository):
        """`write`, `read`, `none`, or None for a token that is not valid."""
        return {self.token: "write", self.read_only_token: "read"}.get(token)

    def _error(self, refusal):
        return refusal.content

    def _outcome(self, call, action, rule):
        try:
            if rule.status not in (None, 200):
                raise Refusal(rule.status, "No.")
            if action is None:
                raise Refusal(404, "Not Found")
            status, content, extra = action(call)
        except Refusal as refusal:
            status, content, extra = refusal.status, self._error(refusal), {}
        body = content if isinstance(content, bytes) else json.dumps(content).encode()
        return status, extra, body if rule.body is None else rule.body

    def _rule_for(self, call):
        page = int(call.query.get("page", 1))
        for rule in self._rules:
            fits = rule.page in (None, page) and rule.method in (None, call.method)
            if rule.repository == call.repository and fits and rule.times:
                rule.times -= 1
                return rule
        return Rule(call.repository)

    def _admit(self, call):
        token = call.authorization and call.authorization.removeprefix("Bearer ")
        return self._check(token, call.repository, writing=call.method != "GET")

    def _check(self, token, repository, writing, door="api"):
        if not (hosted := self._hosted.get(repository.lower())):
            return "write"
        right = self._right(token, repository) if token else "none"
        if right is None or (writing and not token):
            raise Refusal(401, "Bad credentials")
        if right == "none" and hosted.private:
            raise Refusal(404, "Not Found")
        if writing and right != "write":
            raise Refusal(403, "Resource not accessible")
        return right

    def _git(self, repository, method, service, query, headers, body):
        scheme, _, proof = headers.get("Authorization", "").partition(" ")
        token = base64.b64decode(proof).decode().partition(":")[2] if scheme.lower() == "basic" else None
        try:
            if not (hosted := self._hosted.get(repository.lower())):
                raise Refusal(404, "Repository not found.")
            self._check(token, repository, writing="git-receive-pack" in service + query, door="git")
        except Refusal as refusal:
            challenge = {"WWW-Authenticate": f'Basic realm="{self.TYPE}"', "Content-Type": "text/plain"}
            return refusal.status if token else 401, challenge, refusal.content["message"].encode()
        return hosted.serve(method, service, query, headers, body)

    def _following(self, pull):
        hosted = self._hosted.get(pull["head"]["repo"]["full_name"].lower())
        if hosted and pull["state"] == "open":
            tip = hosted.tip(pull["head"]["ref"])
            if tip and tip != pull["head"]["sha"]:
                pull["head"]["sha"], pull["updated_at"] = tip, build.timestamp(self.now())
        return pull

    def _find(self, call):
        self._admit(call)
        return self._pull_numbered(call, call.number)

    def _dispatch(self, call, rest, routes):
        """`routes` maps `METHOD /pattern` to a method, which gets the call, the tracker and the groups."""
        for pattern, action in routes.items():
            if route := re.fullmatch(pattern, f"{call.method} {rest}"):
                groups = [int(it) if it.isdecimal() and len(it) < 40 else it for it in route.groups()]
                return functools.partial(self._admitted, action, groups)
        return None

    def _admitted(self, action, groups, call):
        self._admit(call)
        return action(call, self._trackers[call.repository.lower()], *groups)

    def _account(self, call):
        """Refuses a call with no valid token."""
        if self._right((call.authorization or "").removeprefix("Bearer "), "") is None:
            raise Refusal(401, "Bad credentials")

    def _pull_numbered(self, call, number):
        return found(
            next((it for it in self._pulls[call.repository.lower()] if it["number"] == number), None)
        )

    def _paged(self, rows, call, shape):
        page, links = self._page(list(rows), call)
        return 200, [shape(row) for row in page], links

    def _has_branch(self, repository, branch):
        hosted = self._hosted.get(repository.lower())
        return not hosted or bool(hosted.tip(branch))

    def _open_between(self, repository, branch, base):
        wanted = ("open", {"full_name": repository}, branch, base)
        for pull in self._pulls[repository.lower()]:
            if (pull["state"], pull["head"]["repo"], pull["head"]["ref"], pull["base"]["ref"]) == wanted:
                return pull
        return None

    def _page(self, rows, call):
        """One page of the rows, and the header that links to the others."""
        size, page = min(int(call.query.get("per_page", self.PAGE_SIZE)), 100), int(call.query.get("page", 1))
        last = math.ceil(len(rows) / size)
        pages = {"prev": page - 1, "first": 1} if page > 1 else {}
        pages |= {"next": page + 1, "last": last} if page < last else {}
        link = ", ".join(
            f'<{self.web}{call.path}?{urlencode(call.query | {"page": each})}>; rel="{name}"'
            for name, each in pages.items()
        )
        return rows[(page - 1) * size : page * size], {"Link": link} if link else {}


def found(thing):
    if thing is None:
        raise Refusal(404, "Not Found")
    return thing


def identity(name):
    """The number by which a forge knows a repository or an account."""
    return int(hashlib.sha256(name.lower().encode()).hexdigest()[:7], 16)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512  # hundreds of Repositories are polled at once, and the default is 5


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # git sends a large push in chunks

    def _serve(self):
        self.close_connection = True
        status, headers, body = self.server.forge.answer(self.command, self.path, self.headers, self._body())
        if status == HANG_UP:
            return
        self.send_response(status)
        standard = {"Content-Type": "application/json", "Content-Length": len(body), "Connection": "close"}
        for name, value in (standard | headers).items():
            self.send_header(name, str(value))
        with contextlib.suppress(ConnectionError):  # tests kill clients
            self.end_headers()
            self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = _serve

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while size := int(self.rfile.readline().strip() or "0", 16):
            chunks.append(self.rfile.read(size + 2)[:size])
        self.rfile.readline()
        return b"".join(chunks)

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.forge.now().timestamp())

    def log_message(self, *_):
        """`calls` is the log."""
