"""A forge that stops may lose its git halfway through an answer, and still end the HTTP response properly."""

import itertools
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.rig.hosted import README, Hosted
from usher.git import remotes
from usher.git.program import Git, GitError


class Backend(BaseHTTPRequestHandler):
    def do_GET(self):
        service, _, query = self.path.removeprefix("/shop.git/").partition("?")
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.shop.serve(self.command, service, query, self.headers, sent)
        self.send_response(status)
        self.send_header("Content-Type", headers["Content-Type"])
        self.end_headers()
        self.wfile.write(self.server.cut(body))

    def do_POST(self):
        self.do_GET()


@pytest.fixture
def server(tmp_path):
    with HTTPServer(("127.0.0.1", 0), Backend) as server:
        server.shop = Hosted(tmp_path / "shop.git", private=False, default_branch="main", files=README)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def between_packets(body, count):
    end = 0
    for _ in range(count):
        end += max(4, int(body[end : end + 4] or b"0", 16))
    return end


# Not a push's last answer: if that is cut inside a packet, git waits until its time is up.
@pytest.mark.parametrize("into_the_next", [0, 2, 6])
@pytest.mark.parametrize(("command", "answers"), [("clone", 3), ("push", 1)])
def test_an_answer_that_is_cut_short_is_an_outage(server, tmp_path, command, answers, into_the_next):
    git = Git(tmp_path)
    url, errors = f"http://127.0.0.1:{server.server_port}/shop.git", []

    for which, packets in itertools.product(range(answers), range(4)):
        number, name = itertools.count(), f"try-{which}-{packets}"

        def cut(body, which=which, packets=packets, number=number):
            return body[: between_packets(body, packets) + into_the_next] if next(number) == which else body

        server.cut = cut
        words = (
            ["clone", url, name] if command == "clone" else ["-C", "shop.git", "push", url, f"main:{name}"]
        )
        try:
            git(*words)
        except GitError as error:
            errors.append(error)

    assert errors
    assert {str(each) for each in errors if not remotes.may_pass(each)} == set()
