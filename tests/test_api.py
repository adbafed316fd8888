"""The Python API in its hosts."""

import asyncio
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_docs import blocks

import treadle
from treadle.testing import FakeAgent, FakeReply

pytest_plugins = ["inprocess"]

TASK = treadle.Task("a", "Work.", verify="test -f a")
WRITES = FakeReply(writes={"a": ""})


@pytest.mark.parametrize("example", blocks("api.md", "python"), ids=lambda text: str(len(text)))
def test_the_examples_in_the_docs(here, example):
    front = "verify: test -f a\nsimulate: {attempts: [{writes: [{path: a}]}]}"
    here.write("tasks/slug/10-a.md", f"---\n{front}\n---\nWork.\n")
    exec(example, {})
    assert "assert" in example


def test_it_works_under_a_running_loop_and_in_a_thread_and_sets_no_handler(here, monkeypatch):
    def run():
        return treadle.run(TASK, agent=FakeAgent({"a": WRITES})).state

    async def host():
        monkeypatch.setattr(signal, "signal", None)
        state = run()
        monkeypatch.setattr(signal, "signal", real)
        return state

    real = signal.signal
    assert asyncio.run(host()) == ThreadPoolExecutor().submit(run).result() == "passed"
    assert here.dirt == ["?? a"] and not here.state.exists() and not list((here.outside / "tmp").iterdir())


def test_a_packet_is_embedded_unless_told_otherwise(here, packet):
    packet.prompt("01")
    assert treadle.run(packet.folder).state == "passed" and here.landed() == []
    (here.root / "01.txt").unlink()
    run = treadle.run(packet.folder, embedded=False)
    assert here.landed() == ["01"] and treadle.status(packet.folder).id == run.id


def test_a_plan_in_code_goes_on_like_any_other(here):
    agent = FakeAgent(
        {"a": [FakeReply(error="approval_denied"), WRITES._replace(usage=treadle.Usage(5, 0, 2))]}
    )
    assert treadle.run(TASK, agent=agent, embedded=False).state == "failed"
    run = treadle.run(treadle.load(TASK, agent=agent))
    assert (run.state, run.usage.tokens, here.landed()) == ("passed", 7, ["a"])
    assert [(call.step, call.attempt) for call in agent.calls] == [("a", 1), ("a", 2)]
    with pytest.raises(treadle.Refused, match="task b: unknown key 'verfy'"):
        treadle.run([treadle.Task("b", "Work.", verfy="true")])


def test_a_steer_goes_on_in_the_same_conversation(here):
    class Slow(FakeAgent):
        async def run(self, request, emit):
            reply = await super().run(request, emit)
            await asyncio.sleep(30 if len(self.calls) == 1 else 0)
            return reply

    async def host():
        task = asyncio.create_task(treadle.arun(TASK, agent=agent, embedded=False))
        while not agent.calls:
            await asyncio.sleep(0.01)
        await asyncio.to_thread(treadle.steer, None, "Shorter, please.")
        return await task

    agent = Slow({"a": WRITES})
    assert asyncio.run(host()).state == "passed"
    assert (agent.calls[1].prompt, agent.calls[1].conversation) == ("Shorter, please.\n", "fake-1")


def test_a_directive_from_the_fake_and_a_callback_that_raises(here):
    task = treadle.Task("a", "Work.", agent_control={"completion_verify": "test -f a"})
    agent = FakeAgent({"a": [FakeReply(directive="repeat"), WRITES._replace(directive="finish")]})
    run = treadle.run(task, agent=agent, on_event=lambda event: 1 / 0)
    assert (run.state, run.steps[0].proof, run.agent_control.iteration) == ("passed", "checked", 2)


def test_a_callback_may_be_async_and_may_steer_or_stop_its_own_run(here):
    seen = []

    async def note(event):
        await asyncio.sleep(0)
        seen.append(treadle.steer(event.run, "Go on.").state)
        treadle.stop(event.run)

    run = treadle.run(TASK, agent="cmd:sleep 600", embedded=False, on_event={"attempt.started": note})
    assert (run.state, seen) == ("stopped", ["pending"])
    with pytest.raises(treadle.Refused, match="built in code"):
        treadle.resume(run.id)
    again = treadle.run(TASK, agent=FakeAgent({"a": WRITES}), embedded=False, must_continue=True)
    assert (again.id, again.state) == (run.id, "passed")


def test_a_loaded_plan_and_a_lone_word_are_taken_everywhere(here, packet):
    packet.prompt("01", verify={"files_exist": "01.txt"})
    plan = treadle.load(packet.folder)
    assert treadle.validate(plan).todo == ["01"] and not treadle.verify(plan, "01").passed
    assert treadle.amend(packet.folder, "01", reason="why", add_command="true").added == ["true"]
