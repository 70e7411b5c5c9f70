import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml
from typer.testing import CliRunner

from bufferop.cli.flags.kubectl import in_our_order
from bufferop.cli.main import app
from tests.support.cluster import ROOT
from tests.support.commands import as_file, offline
from tests.support.recipes import pause

QUICK_START = ROOT / "manifests/examples/quick-start.yaml"


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--metrics-address=8080", "HOST:PORT"),
        ("--metrics-address=:99999", "HOST:PORT"),
        ("--leader-elect-retry-period=soon", "write it like 15s"),
        ("--leader-elect-lease-duration=5s", "must be above the renew deadline"),
        ("--leader-elect-namespace=a/b", "not the name of a namespace"),
        ("--placeholder-image=", "is not an image"),
        ("--log-level=loud", "--log-level"),
    ],
)
def test_a_wrong_call_exits_with_2_and_says_why(tmp_path, flag, words):
    result = CliRunner().invoke(app, ["run", f"--kubeconfig={tmp_path}/none", flag])
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["plan"], "--filename"),
        (["plan", "-f", "x", "--at", "soon"], "write it like 2030-01-07T09:00"),
        (["plan", "-f", "x", "--at", "9999-01-01"], "from 2000 to 2999"),
        (["plan", "-f", "x", "--price", "cpu"], "write it like cpu=0.05"),
        (["plan", "-f", "x", "--price", "cpu=nan"], "cpu: must be"),
        (["recommend", "--price", "gpu=1"], "gpu is not a resource"),
        (["status", "-n", "a/b"], "not the name of a namespace"),
        (["status", "-o", "xml"], "--output"),
    ],
)
def test_a_wrong_call_of_a_reading_command_exits_with_2(tmp_path, arguments, words):
    result = offline(*arguments, f"--kubeconfig={tmp_path}/none")
    assert (result.exit_code, words in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("-n a --context=b status -o=json", "status -n a --context=b -o json"),
        ("-n=a plan -f=-", "plan -n a -f -"),
        ("simulate -f a b c --sweep", "simulate -f a -f b -f c --sweep"),
        ("--version", "--version"),
        ("-n", "-n"),
    ],
)
def test_flags_may_be_written_as_for_kubectl(typed, meant):
    assert in_our_order(typed.split()) == meant.split()


def test_every_command_has_an_example_in_its_help():
    for name in typer.main.get_command(app).commands:
        assert f"bufferop {name}" in offline(name, "--help").stdout.partition("Example")[2]


def test_bash_completes_commands_and_flags_and_kubectls_plugin_is_installed():
    script = """
        source <(bufferop completion bash)
        offer() {
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _bufferop_completion bufferop
            echo $COMPREPLY
        }
        offer bufferop rec; offer bufferop status --wa; kubectl_complete-buffer sim
        kubectl-buffer status --help | head -1
    """
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-c", script], capture_output=True, text=True, env={"PATH": path}
    )
    assert done.stdout.startswith("recommend\n--watch\nsimulate\nUsage: kubectl buffer status")


def test_every_flag_of_run_has_a_variable():
    flags = typer.main.get_command(app).commands["run"].params
    for flag in flags:
        assert flag.envvar == "BUFFEROP" + flag.opts[0][1:].replace("-", "_").upper()
    assert len(flags) > 10


def test_manifests_prints_the_crd_the_classes_and_the_reader_roles():
    crd, low, polite, anchor, *roles = yaml.safe_load_all(
        CliRunner().invoke(app, ["manifests"]).stdout
    )
    assert crd["metadata"]["name"] == "bufferconfigs.buffer.tke.cloud.tencent.com"
    assert (low["value"], "preemptionPolicy" in low) == (-10, False)
    assert (anchor["value"], anchor["preemptionPolicy"]) == (-9, "Never")
    assert (polite["value"], polite["preemptionPolicy"]) == (-10, "Never")
    names = [each["metadata"]["name"] for each in roles]
    assert names == ["bufferop-reader", "bufferop-namespace-reader"]


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["plan", "--help"],
        ["manifests"],
        ["validate", "-f", ROOT / "manifests/examples"],
        ["migrate", "-f", "-"],
        ["simulate", "--trace", "example:step", "--node", "cpu=16,memory=64Gi", "-f", QUICK_START],
        ["completion", "bash"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_offline_commands_import_no_kubernetes_client(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "bufferop", *arguments]
    recipe = as_file(pause())
    done = subprocess.run(command, input=recipe, capture_output=True, text=True, check=True)
    imports = done.stderr
    assert "bufferop.cli" in imports
    assert "kubernetes_asyncio" not in imports
    assert "aiohttp" not in imports
