"""The adapter for Codex."""

import contextlib
import json
import os
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from adapter import limits, main
from adapter.events import Agent, Event, Failed, Finished, Json, Launch, Said, Used


class Codex(Agent):
    name = "Codex"

    def __init__(self) -> None:
        self._rollout: Rollout | None = None
        self._last_words = ""

    def launch(self, key: str, model: str) -> Launch:
        config = {
            "model_provider": "usher",
            "model_providers.usher.name": "OpenAI",
            "model_providers.usher.base_url": os.environ.get("OPENAI_BASE_URL")
            or "https://api.openai.com/v1",
            "model_providers.usher.env_key": "CODEX_API_KEY",
            "shell_environment_policy.exclude": ["CODEX_API_KEY"],
            "allow_login_shell": False,  # /etc/profile would replace the image's PATH
            "analytics.enabled": False,
            "check_for_update_on_startup": False,
            "features.plugins": False,  # it would fetch their catalogue
        } | ({"model": model} if model else {})
        command = ["codex", "exec", "--json", "--skip-git-repo-check"]
        # Nobody can approve, and the Pod is the sandbox.
        command.append("--dangerously-bypass-approvals-and-sandbox")
        command += [f"--config={name}={json.dumps(value)}" for name, value in config.items()]
        return Launch(command, {"CODEX_API_KEY": key})

    def unprinted(self) -> Iterator[Event]:
        if self._rollout:
            yield from self._rollout.usage()

    def translate(self, event: Json) -> Iterator[Event]:
        match event:
            case {"type": "thread.started", "thread_id": thread}:
                self._rollout = Rollout(thread)
            case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
                yield Said("tool", f"$ {command}")
            case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                self._last_words = text
                yield Said("agent", text)
            case {"type": "item.completed", "item": item}:
                yield from _said(item)
            case {"type": "error", "message": message}:
                yield Said("notice", message)
            case {"type": "turn.completed", "usage": usage}:
                yield _used(usage)
                yield Finished(self._last_words)
            case {"type": "turn.failed", "error": {"message": message}}:
                if limit := limits.found_in(message, datetime.now().astimezone()):
                    yield limit
                yield Failed(message)


class Rollout:
    """Codex prints its tokens only when it succeeds, but adds them to this file as it goes."""

    def __init__(self, thread: str) -> None:
        self._sessions = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex", "sessions")
        self._pattern = f"*/*/*/rollout-*-{thread}.jsonl"
        self._read = 0

    def usage(self) -> Iterator[Used]:
        with (
            contextlib.suppress(OSError, StopIteration),
            next(self._sessions.glob(self._pattern)).open("rb") as file,
        ):
            file.seek(self._read)
            while (line := file.readline()).endswith(b"\n"):
                self._read += len(line)
                with contextlib.suppress(ValueError, KeyError, TypeError):
                    match json.loads(line):
                        case {"type": "token_usage_record", "payload": {"thread_token_usage": usage}}:
                            yield _used(usage)


def _used(usage: Json) -> Used:
    return Used(usage["input_tokens"], usage["output_tokens"], usage["cached_input_tokens"])


def _said(item: Json) -> Iterator[Said]:
    match item:
        case {"type": "reasoning", "text": text}:
            yield Said("thought", text)
        case {"type": "command_execution", "aggregated_output": output, "exit_code": code}:
            yield Said("output", output)
            if code:
                yield Said("output", f"Exit code {code}")
        case {"type": "file_change", "changes": changes}:
            yield Said("tool", "\n".join(f"{each['kind']} {each['path']}" for each in changes))
        case {"type": "error", "message": message}:
            yield Said("notice", message)
        case _:
            yield Said("tool", json.dumps(item, ensure_ascii=False))


if __name__ == "__main__":
    main.run(Codex())
