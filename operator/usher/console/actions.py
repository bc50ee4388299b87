"""What a person can do. Each action is a form, and a function that hands what was typed to a view."""

import asyncio
import re
import secrets
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from aiohttp import web

from usher.api import money, text, times
from usher.api.resources import ITEMS, POOLS, REPOSITORIES, REQUESTS, Json, Ref
from usher.console.site import Site
from usher.kube.client import ApiError
from usher.views import followup, freezes, holds, items, loops, requests, retry, submit
from usher.views.live import Live
from usher.views.session import Problem, Session, if_allowed

_REMEMBERED = 1000  # forms that have been sent
# What names a field in a refusal: the API server's path to it, or a view's words.
_BLAME = {
    "seat": r'spec\.seats?\b|has no seat "',
    "profile": r'spec\.profile\b|has no profile "',
    "repository": r"spec\.repository\b|\bRepository\b",
    "pool": r"spec\.pool\b|\bSeatPool\b",
    "called": r"metadata\.name\b|\" already exists",
    "text": r"spec\.(input|reason)\b|status\.reply\b|text is too long",
    "priority": r"spec\.priority\b",
    "deadline": r"spec\.deadline\b",
    "maxCost": r"spec\.maxCost\b",
}


class Mistake(Problem):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Form:
    def __init__(self, live: Live, values: Mapping[str, str]) -> None:
        self.live, self._values = live, values

    def __getitem__(self, field: str) -> str:
        return self._values.get(field, "").strip()

    @property
    def ref(self) -> Ref:
        namespace = self["namespace"] or self.live.session.namespace
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", namespace):
            raise Mistake("namespace", f'"{namespace}" is not a name that a namespace can have.')
        return Ref(namespace, self["name"])

    @property
    def session(self) -> Session:
        return replace(self.live.session_in(self.ref.namespace), once=self["once"])

    @property
    def session_about(self) -> Session:
        return replace(self.live.session_about(self.ref), once=self["once"])

    def text(self, if_blank: str) -> str:
        """As it was typed. A browser may send its line ends as CRLF."""
        if not self["text"]:
            raise Mistake("text", if_blank)
        return self._values["text"].replace("\r\n", "\n")

    def number(self, field: str) -> int:
        if not re.fullmatch(r"[-+]?[0-9]{1,9}", self[field]):
            raise Mistake(field, "Give a whole number of up to nine digits, such as 10 or -5.")
        return int(self[field])

    def checked(self, field: str, parse: Callable[[str], object]) -> str | None:
        """None if it was left blank."""
        try:
            if self[field] and not parse(self[field]):
                raise ValueError("it must be above zero")
        except ValueError as error:
            raise Mistake(field, f"{str(error)[0].upper()}{str(error)[1:]}.") from None
        return self[field] or None


class Done(NamedTuple):
    said: str
    item: str | None = None  # one that it has queued


async def _submit(form: Form) -> Done:
    words, session = form.text("Say what the agent should do."), form.session
    if not form["seat"]:
        raise Mistake("seat", "Name the seat to charge.")
    spec: Json = {
        "input": words,
        "pool": form["pool"],
        "seat": form["seat"],
        "profile": form["profile"] or None,
        "repository": {"name": form["repository"] or None},
        "priority": form.number("priority") if form["priority"] else None,
        "maxCost": form.checked("maxCost", money.parse_amount),
        "deadline": form.checked("deadline", times.parse_duration),
        "suspend": bool(form["suspend"]) or None,
    }
    if form["profile"]:
        await submit.check_profile(session, form["pool"], form["profile"])
    name = Ref.of(await submit.item(session, submit.given(spec, None), form["called"], None)).name
    return Done(f"{name} queued.", name)


async def _cancel(form: Form) -> Done:
    (said,) = [each async for each in items.cancel(form.session, [form["name"]])]
    return Done(f"{said}.")


async def _resume(form: Form) -> Done:
    (said,) = [each async for each in items.resume(form.session, [form["name"]])]
    return Done(f"{said}.")


async def _priority(form: Form) -> Done:
    moves = items.set_priority(form.session, [form["name"]], "", form.number("priority"))
    ((said, warning),) = [each async for each in moves]
    return Done(f"{said}. {warning or ''}".strip())


async def _retry(form: Form) -> Done:
    session, changes = form.session_about, retry.Changes(fresh=bool(form["fresh"]))
    made = retry.items(session, [form["name"]], "", changes, bool(form["dependents"]))
    if not (names := [name async for name, _ in made]):
        return Done("None of them needs a retry.")
    return Done(f"{text.listing(names)} queued.", names[0])


async def _followup(form: Form) -> Done:
    words = form.text("Say what the agent should do next.")
    made = followup.items(form.session_about, [form["name"]], "", words)
    ((name, how),) = [each async for each in made]
    return Done(f"{name} queued. {how}", name)


async def _freeze(form: Form) -> Done:
    spec: Json = {"reason": form.text("Say why, for those whose items will wait."), "pool": form["pool"]}
    spec["seats"] = [form["seat"]] if form["seat"] else []
    made = await freezes.freeze(form.session, spec, None, form.checked("span", times.parse_duration), None)
    return Done(f"{Ref.of(made).name} is in force.")


async def _thaw(form: Form) -> Done:
    (name,) = [each async for each in freezes.thaw(form.session, [form["name"]])]
    return Done(f"{name} thawed.")


async def _lift(form: Form) -> Done:
    await holds.lift(form.session, form["name"], form["pool"])
    return Done(f'The hold on "{form["name"]}" in {form.ref.namespace} is lifted.')


async def _run(form: Form) -> Done:
    name = await loops.run(form.session, form["name"])
    return Done(f"{name} queued.", name)


async def _stop(form: Form) -> Done:
    await loops.suspend(form.session, form["name"], True)
    return Done(f"{form['name']} is suspended.")


async def _start(form: Form) -> Done:
    await loops.suspend(form.session, form["name"], False)
    return Done(f"{form['name']} is resumed.")


async def _answer(form: Form) -> Done:
    phase = await requests.reply(
        form.session, form["name"], form.text("Write an answer."), bool(form["reject"])
    )
    return Done(f"{form['name']} is {phase}.")


_ACTIONS: dict[str, Callable[[Form], Awaitable[Done]]] = {
    each.__name__.removeprefix("_"): each
    for group in (
        (_submit, _cancel, _resume, _priority, _retry, _followup),
        (_freeze, _thaw, _lift, _run, _stop, _start, _answer),
    )
    for each in group
}
_ON_AN_ITEM = "cancel", "resume", "priority", "retry", "followup"


class Actions:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._sent = OrderedDict[str, asyncio.Future[Done]]()

    async def ask(self, request: web.Request) -> web.Response:
        action, form = _named(request), Form(self._site.live, request.query)
        try:
            known = await _known(action, form)
            return self._site.render("forms", action=action, form=form, once=secrets.token_hex(8), **known)
        except (Problem, ApiError) as error:
            raise web.HTTPConflict(text=text.printable(self._site.explained(error))) from None

    async def do(self, request: web.Request) -> web.Response:
        """A form that is sent twice is carried out once, unless it was refused."""
        action = _named(request)
        form = Form(self._site.live, {key: str(value) for key, value in (await request.post()).items()})
        if not re.fullmatch("[0-9a-f]{16}", once := form["once"]):
            raise web.HTTPBadRequest(text="This is not one of the console's forms.")
        if once not in self._sent:
            self._sent[once] = asyncio.ensure_future(_carry_out(action, form))
            if len(self._sent) > _REMEMBERED:
                self._sent.popitem(last=False)
        try:
            done = await asyncio.shield(self._sent[once])
        except (Problem, ApiError) as error:
            self._sent.pop(once, None)
            why = text.printable(self._site.explained(error))
            field = error.field if isinstance(error, Mistake) else blamed(why)
            return web.json_response({"problem": why, "field": field}, status=422)
        link = done.item and self._site.url("work", form.ref.namespace, done.item)
        return web.json_response({"said": text.printable(done.said), "link": link})


async def _carry_out(action: str, form: Form) -> Done:
    """The same form gives the same name, so sending it again after a lost answer makes nothing more."""
    try:
        return await _ACTIONS[action](form)
    except (Problem, ApiError) as error:
        made = re.search(r'(\w+)\.usher\.dev "([^"]+)" already exists', str(error))
        if form["called"] or not made:
            raise
        kind, name = made.groups()
        if kind != ITEMS.plural:
            return Done(f"{name} was made the first time, as the form was then.")
        return Done(f"{name} was queued the first time, as the form was then.", name)


def blamed(refusal: str) -> str | None:
    """The field that it names first, since what was typed may follow."""
    found = [
        (match.start(), field) for field, words in _BLAME.items() if (match := re.search(words, refusal))
    ]
    return min(found)[1] if found else None


def _named(request: web.Request) -> str:
    if (action := request.match_info["action"]) not in _ACTIONS:
        raise web.HTTPNotFound(text="The console has no such action.")
    return action


async def _known(action: str, form: Form) -> Json:
    """What the form shows, and offers to choose from."""
    live, session = form.live, form.live.remembered
    if action in _ON_AN_ITEM:
        raw = await live.item(form.ref)
        return {
            "spec": raw["spec"],
            "status": raw.get("status", {}),
            "related": live.items.relatives(form.ref),
        }
    if action == "answer":
        return {"spec": (await form.session.get(REQUESTS, form["name"]))["spec"]}
    if action not in ("submit", "freeze"):
        return {}
    pools = [
        raw for raw in await if_allowed(session.list(POOLS)) or () if form["pool"] in ("", Ref.of(raw).name)
    ]
    served = [name for raw in pools for name in raw["spec"]["namespaces"]]
    served += [
        each["name"]
        for raw in pools
        for each in raw.get("status", {}).get("universes", ())
        if each["type"] == "Namespace"
    ]
    found = await if_allowed(session.list(REPOSITORIES, True))

    def named(kind: str) -> list[str]:
        return list(dict.fromkeys(each["name"] for raw in pools for each in raw["spec"].get(kind, ())))

    return {
        "pools": [Ref.of(raw).name for raw in pools],
        "seats": named("seats"),
        "profiles": named("profiles"),
        "namespaces": sorted(set(served)) if served and not session.confined else [session.namespace],
        "repositories": None if found is None else sorted({Ref.of(raw).name for raw in found}),
    }
