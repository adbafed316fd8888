"""Stands in for an agent that cannot be run here, and plays the prompt's `@stub` lines as modelstub.py would.

    imitation.py amp|cursor|antigravity|acp|cmd [ARGS...]

Its events follow each maker's documentation, and its errors' words are made up. It notes its
arguments in $OUT/argv. As `acp`, it also takes `@stub ask KIND [PATH]` and `@stub stop REASON`.
"""

import json
import os
import re
import subprocess
import sys
import uuid
from pathlib import Path

OUT = Path(os.environ["OUT"])
HELP = """--execute --stream-json --settings-file --no-archive-after-execute --print --trust --sandbox --mode
--resume --input-format --output-format --disable-slash-commands --print-timeout"""
FAULTS = {
    "auth": "Not logged in",
    "quota": "Quota exceeded",
    "usage_limit": "You have hit your usage limit",
    "rate_limit": "Too many requests",
    "overloaded": "The model is overloaded",
    "server_error": "Something went wrong",
    "context": "The prompt is too long",
    "cut": "Connection reset by peer",
    "unknown_model": "That model does not exist",
}


def put(**event):
    print(json.dumps(event), flush=True)


def after(flag):
    return sys.argv[sys.argv.index(flag) + 1] if flag in sys.argv else None


class Agent:
    resume_flag = None

    def main(self):
        self.open(after(self.resume_flag))
        self.start()
        self.play(self.prompt())

    def prompt(self):
        return sys.stdin.read()

    def open(self, session):
        self.session = session or uuid.uuid4().hex
        if session and not (OUT / session).exists():
            sys.exit("Session not found")
        (OUT / self.session).touch()

    def play(self, prompt):
        said = ""
        for verb, rest in re.findall(r"@stub (\w+) *(.*)", prompt):
            if verb == "fail":
                return self.fail(FAULTS[rest.split()[0]])
            if verb == "say":
                said = rest.replace("\\n", "\n")
                continue
            self.reply(said)
            said = ""
            if verb == "write":
                rest = "echo {2} > {0}".format(*rest.partition(" "))
            if verb in ("write", "shell"):
                self.tool(rest, lambda command=rest: subprocess.getoutput(command))
            elif getattr(self, verb)(*rest.split()):
                return None
        self.reply(said)
        return self.finish(said)

    def start(self):
        put(type="system", subtype="init", session_id=self.session)

    def fail(self, words):
        sys.exit(words)


class Cmd(Agent):
    def start(self):
        pass

    def reply(self, text):
        pass

    def tool(self, command, run):
        run()

    def finish(self, text):
        print(text, end="")


class Amp(Agent):
    resume_flag = "continue"

    def start(self):
        if file := after("--settings-file"):
            (OUT / "settings").write_text(Path(file).read_text())
        super().start()

    def reply(self, text):
        used = {"input_tokens": 800, "cache_read_input_tokens": 200, "output_tokens": 50}
        put(type="assistant", message={"content": [{"type": "text", "text": text}], "usage": used})

    def tool(self, command, run):
        put(
            type="assistant",
            message={"content": [{"type": "tool_use", "name": "Bash", "input": {"cmd": command}}]},
        )
        put(type="user", message={"content": [{"type": "tool_result", "content": run(), "is_error": False}]})

    def finish(self, text):
        put(type="result", subtype="success", is_error=False, result=text)

    def fail(self, words):
        put(
            type="result",
            subtype="error_during_execution",
            is_error=True,
            error=words,
            permission_denials=["x"],
        )


class Cursor(Agent):
    resume_flag = "--resume"
    everything = ""

    def reply(self, text):
        self.everything += text
        put(type="assistant", message={"role": "assistant", "content": [{"type": "text", "text": text}]})

    def tool(self, command, run):
        call = {"args": {"command": command}}
        put(type="tool_call", subtype="started", tool_call={"shellToolCall": call})
        call["result"] = {"success": {"exitCode": 0, "stdout": run()}}
        put(type="tool_call", subtype="completed", tool_call={"shellToolCall": call})

    def finish(self, text):
        put(type="result", subtype="success", is_error=False, result=self.everything)


class Antigravity(Agent):
    resume_flag = "--conversation"

    def prompt(self):
        return json.loads(input())["message"]["content"]

    def start(self):
        put(event="init", conversation_id=self.session, init={})

    def step(self, kind, state, **more):
        put(event="step_update", step_update={"step_type": kind, "state": state, **more})

    def reply(self, text):
        self.step("agent_response", "ACTIVE", text_delta=text[:2])
        used = {"input_tokens": 800, "cache_read_tokens": 200, "output_tokens": 50}
        self.step("agent_response", "DONE", text_delta=text[2:], usage=used)

    def tool(self, command, run):
        call = {"parameters": {"CommandLine": command}}
        self.step("tool", "ACTIVE", tool_name="run_command", tool_info=call)
        self.step("tool", "DONE", tool_name="run_command", tool_info={**call, "output": run()})

    def finish(self, text):
        put(event="result", result={"status": "SUCCESS", "response": text})

    def fail(self, words):
        put(event="result", result={"status": "ERROR", "error": words})


class Acp(Agent):
    def main(self):
        print("a banner that is not JSON", flush=True)
        models = [{"value": name, "name": name} for name in ("wren", "kite")]
        model = {"id": "m", "name": "Model", "category": "model", "type": "select", "options": models}
        options = {"configOptions": [{**model, "currentValue": "wren"}]}
        for line in sys.stdin:
            self.request = json.loads(line)
            given = self.request["params"]
            match self.request["method"]:
                case "initialize":
                    self.answer(protocolVersion=1, agentCapabilities={"loadSession": True})
                case "session/new":
                    self.open(None)
                    self.answer(sessionId=self.session, **options)
                case "session/load" if (OUT / given["sessionId"]).exists():
                    self.open(given["sessionId"])
                    self.reply("An earlier answer.")
                    self.answer(**options)
                case "session/set_config_option":
                    (OUT / "model").write_text(given["value"])
                    self.answer(**options)
                case "session/prompt":
                    self.replies = 0
                    self.update("of_a_later_version")
                    self.play(given["prompt"][0]["text"])
                case _:
                    self.fail("Resource not found")

    replies = 0

    def answer(self, **result):
        put(jsonrpc="2.0", id=self.request["id"], result=result)

    def fail(self, words):
        put(jsonrpc="2.0", id=self.request["id"], error={"code": -32603, "message": words})

    def update(self, what, **more):
        params = {"sessionId": self.session, "update": {"sessionUpdate": what, **more}}
        put(jsonrpc="2.0", method="session/update", params=params)

    def reply(self, text):
        self.replies += 1
        for piece in (text[:8], text[8:]):
            self.update("agent_message_chunk", content={"type": "text", "text": piece})

    def tool(self, command, run):
        self.update("tool_call", toolCallId="1", title="Run", kind="execute", rawInput={"command": command})
        output = [{"type": "content", "content": {"type": "text", "text": run()}}]
        self.update("tool_call_update", toolCallId="1", status="completed", content=output)

    def ask(self, kind, *paths):
        """Notes the answer in $OUT/answers. As ACP allows, the request repeats nothing of the call."""
        call, places = uuid.uuid4().hex, [{"path": path} for path in paths]
        self.update("tool_call", toolCallId=call, title=" ".join([kind, *paths]), kind=kind, locations=places)
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": one, "name": one, "kind": one} for one in kinds]
        params = {"sessionId": self.session, "toolCall": {"toolCallId": call}, "options": options}
        put(jsonrpc="2.0", id=call, method="session/request_permission", params=params)
        with (OUT / "answers").open("a") as answers:
            print(json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"], file=answers)

    def stop(self, reason):
        self.answer(stopReason=reason)
        return True

    def finish(self, text):
        each = {"inputTokens": 1000, "cachedReadTokens": 200, "outputTokens": 50, "totalTokens": 1050}
        self.answer(stopReason="end_turn", usage={name: count * self.replies for name, count in each.items()})


if "--help" in sys.argv:
    print(HELP)
else:
    with (OUT / "argv").open("a") as noted:
        print(*sys.argv[2:], file=noted)
    globals()[sys.argv[1].title()]().main()
