"""A stand-in for GitLab: merge requests, issues, quick actions, and real git over http.

It follows GitLab's documentation and source, and has never been compared with the real service.
"""

import re
from urllib.parse import unquote

from tests.rig import build
from tests.rig.forge import Refusal, identity
from tests.rig.gitlab_activity import GitLabActivity

_DRAFT = re.compile(r"\[draft\]|\(draft\)|draft:", re.IGNORECASE)


class GitLab(GitLabActivity):
    """Use as `with GitLab() as gitlab`."""

    TYPE, QUOTA_HEADER, PAGE_SIZE = "GitLab", "RateLimit", 20

    def __init__(self, prefix="/api/v4", tls=None):
        super().__init__(prefix, tls)
        self.quick_actions = []  # those that a description or a note would have run

    def _route(self, call):
        route = re.fullmatch(rf"{self._prefix}/projects/([^/]+)(/merge_requests(?:/(\d+))?)?", call.path)
        if not route:
            return self._route_activity(call)
        call.repository, call.number = unquote(route[1]), route[3] and int(route[3])
        if call.number:
            return {"GET": self._get, "PUT": self._edit}.get(call.method)
        return ({"GET": self._list, "POST": self._create} if route[2] else {"GET": self._project}).get(
            call.method
        )

    def _project(self, call):
        right, hosted = self._admit(call), self._hosted.get(call.repository.lower())
        row = {
            "id": identity(call.repository),
            "path_with_namespace": call.repository,
            "default_branch": hosted.default_branch if hosted else "main",
            "web_url": f"{self.web}/{call.repository}",
        }
        if call.authorization:
            access = {"access_level": 30 if right == "write" else 20}
            row |= {"visibility": "private" if hosted and hosted.private else "public", "archived": False}
            row |= {"permissions": {"project_access": None, "group_access": access}}
        return 200, row, {}

    def _list(self, call):
        self._admit(call)
        query = call.query
        state, order = query.get("state", "all"), query.get("order_by", "created_at")
        if state not in ("all", "opened", "closed", "locked", "merged"):
            raise Refusal(400, "state does not have a valid value")
        rows = [
            each
            for each in self._pulls[call.repository.lower()]
            if state in ("all", _state(each)) and query.get("source_branch") in (None, each["head"]["ref"])
        ]
        if order == "updated_at" and state == "all":
            rows = [self._following(each) for each in rows]  # a push is a change
        rows.sort(key=lambda each: (each[order], each["number"]), reverse=query.get("sort", "desc") == "desc")
        page, links = self._page(rows, call)
        return 200, [self._row(each) for each in page], links

    def _get(self, call):
        return 200, self._row(self._find(call)), {}

    def _create(self, call):
        self._admit(call)
        name, branch, base = call.repository, call.content["source_branch"], call.content["target_branch"]
        for field in "source_branch", "target_branch":
            if not self._has_branch(name, call.content[field]):
                raise Refusal(400, {field: ["does not exist"]})
        if other := self._open_between(name, branch, base):
            message = f"Another open merge request already exists for this source branch: !{other['number']}"
            raise Refusal(409, [message])
        return 201, self._row(self.open(name, branch, base=base, **self._words(call.content))), {}

    def _edit(self, call):
        pull = self._find(call)
        pull.update(self._words(call.content), updated_at=build.timestamp(self.now()))
        return 200, self._row(pull), {}

    def _words(self, content):
        title, body = content["title"], content.get("description", "").replace("\r", "")
        if not 0 < len(title) <= 255:
            raise Refusal(
                400, {"title": ["is too long (maximum is 255 characters)" if title else "is blank"]}
            )
        if len(body.encode()) > 1_048_576:
            raise Refusal(400, {"description": ["is too long"]})
        described = {"body": self._run_quick_actions(body)} if "description" in content else {}
        return {"title": title, "draft": bool(_DRAFT.match(title))} | described

    def _row(self, pull):
        name, head = pull["base"]["repo"]["full_name"], self._following(pull)["head"]
        return {key: pull[key] for key in ("title", "draft", "created_at", "updated_at", "merged_at")} | {
            "id": identity(f"{name}!{pull['number']}"),
            "iid": pull["number"],
            "state": _state(pull),
            "description": pull["body"],
            "labels": [],
            "sha": head["sha"],
            "source_branch": head["ref"],
            "target_branch": pull["base"]["ref"],
            "source_project_id": identity(head["repo"]["full_name"]),
            "target_project_id": identity(name),
            "has_conflicts": pull["mergeable"] is False,
            "web_url": f"{self.web}/{name}/-/merge_requests/{pull['number']}",
        }


def _state(pull):
    return "merged" if pull["merged_at"] else {"open": "opened"}.get(pull["state"], pull["state"])
