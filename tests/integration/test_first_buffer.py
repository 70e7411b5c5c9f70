"""The manual's first buffer, step by step, on a cluster that has nothing installed."""

import os
import re
import sysconfig
from contextlib import AsyncExitStack
from functools import partial

from rich.text import Text

from bufferop.api import names
from bufferop.cli.commands.demo.scenario import POOL, RULES, SHAPE, STEADY_PODS
from bufferop.sandbox import objects
from bufferop.sandbox.autoscaler import StandInAutoscaler, new_node_name
from bufferop.sandbox.binaries import kubernetes_programs
from bufferop.sandbox.cluster import in_background, sandbox
from tests.support import manual
from tests.support.cluster import ROOT, kubectl, run_program
from tests.support.operator import Operator
from tests.support.programs import helm_program
from tests.support.waiting import eventually

PAGE = ROOT / "docs/start/first-buffer.md"
ONLY_LOOKS = ("bufferop", "kubectl get")


async def terminal(box, folder):
    """Return a function that runs a command line there, and gives what a terminal would show."""
    helm = await helm_program()
    path = [box.plane.programs, helm.parent, sysconfig.get_path("scripts"), os.environ["PATH"]]
    env = {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(ROOT / "src")}
    env |= {"HOME": str(folder), "KUBECONFIG": str(box.plane.kubeconfig)}
    env |= {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80", "LC_ALL": "C.UTF-8"}

    async def run(command):
        done = await run_program("sh", "-c", f"exec 2>&1; {command}", env=env, cwd=folder)
        return Text.from_ansi(done.stdout).plain

    return run


def wording(output):
    """Node names, ages and the ends of lines vary from run to run."""
    return " ".join(re.sub(rf"{POOL.name}-\d+|\b\d+s\b", "", output).split())


async def prints(run, command, shown):
    output = await run(command)
    assert all(wording(part) in wording(output) for part in shown.split("...\n")), output
    return True


async def fill_two_nodes(box):
    for _ in range(2):
        await objects.create(box.plane.client, objects.node(POOL, new_node_name(POOL.name)))
    steady = objects.deployment("default", "steady", STEADY_PODS, SHAPE)
    await objects.create(box.plane.client, steady)
    await eventually(lambda: sum(pod.running for pod in box.cache.pods), equals=STEADY_PODS)


async def stand_in_for_the_image(box, log):
    """No container can run here, so a process takes the place of the chart's pods."""
    deployment = ("-n", names.OPERATOR_NAMESPACE, f"deployment/{names.OPERATOR}")
    await kubectl(box.plane, "scale", *deployment, "--replicas=0")
    await eventually(lambda: all(pod.namespace == "default" for pod in box.cache.pods))
    return Operator(await box.plane.operator_kubeconfig(), log)


async def test_each_step_prints_what_the_page_shows(tmp_path):
    for name, text in manual.files(PAGE).items():
        (tmp_path / name).write_text(text)
    (tmp_path / "manifests").symlink_to(ROOT / "manifests")

    async with AsyncExitStack() as stack:
        box = await stack.enter_async_context(sandbox(await kubernetes_programs()))
        await kubectl(box.plane, "delete", "crd", "--all")
        await fill_two_nodes(box)
        run = await terminal(box, tmp_path)
        autoscaler = StandInAutoscaler(box.plane.client, box.cache, [POOL], RULES, 0.5)

        for command, shown in manual.steps(PAGE):
            if command.startswith("kubectl scale"):
                autoscaler.boot_time = 3600  # So these pods can start only in the buffer's node.
            step = partial(prints, run, command, shown)
            await (eventually(step) if command.startswith(ONLY_LOOKS) else step())
            if command.startswith("helm"):
                operator = await stand_in_for_the_image(box, tmp_path / "operator.log")
                stack.callback(operator.process.kill)
                await stack.enter_async_context(in_background(autoscaler.run()))

        await eventually(lambda: len(list(box.cache.pods)), equals=STEADY_PODS)
