"""The health checks in manifests/gitops, run on the statuses that the planner writes."""

import celpy
import pytest
import yaml
from lupa.lua51 import LuaRuntime

from bufferop.api import names
from bufferop.api.crd import custom_resource_definition
from bufferop.cluster import well_known
from bufferop.planning.inputs import ScaleUpEvent
from tests.support import records, specs
from tests.support.cluster import ROOT
from tests.support.world import World

SUSPENDED = {"suspend": True}
INVALID = specs.fixed(1, priorityClassName="missing")


def shipped(name):
    return yaml.safe_load((ROOT / "manifests/gitops" / name).read_text())


def argo_cd(config):
    """Argo CD has Lua 5.1, and by default no libraries but the basic ones."""
    key = f"resource.customizations.health.{well_known.GROUP}_{well_known.KIND}"
    lua = LuaRuntime()
    lua.execute("string, math, io, os = nil")
    lua.globals().obj = lua.table_from(config, recursive=True)
    return dict(lua.execute(shipped("argocd.yaml")["data"][key]))


def flux(config):
    (check,) = shipped("flux.yaml")["spec"]["healthCheckExprs"]
    assert (check["apiVersion"], check["kind"]) == (names.API_VERSION, well_known.KIND)
    cel = celpy.Environment()
    fields = {name: celpy.json_to_cel(value) for name, value in config.items()}
    for verdict in ("inProgress", "failed", "current"):
        if cel.program(cel.compile(check[verdict])).evaluate(fields):
            return verdict
    raise AssertionError("no expression is true")


def converged(spec):
    world = World(spec, records.node("n", 2))
    world.converge()
    return world


def stored(world, edits=0):
    metadata = {"generation": world.config.generation + edits}
    return {"metadata": metadata, "status": world.status.manifest()}


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        (specs.fixed(2), "Filled"),
        (specs.fixed(3), "WaitingForNodes"),
        (specs.fixed(2) | SUSPENDED, "Suspended"),
        (INVALID | SUSPENDED, "Suspended"),
    ],
)
def test_a_buffer_that_is_full_refills_or_is_suspended_is_healthy(spec, reason):
    config = stored(converged(spec))

    health = argo_cd(config)
    assert (health["status"], health["message"].partition(":")[0]) == ("Healthy", reason)
    assert flux(config) == "current"


def test_an_invalid_config_fails_with_its_cause():
    config = stored(converged(INVALID))

    health = argo_cd(config)
    assert (health["status"], "PriorityClass missing" in health["message"]) == ("Degraded", True)
    assert flux(config) == "failed"


def test_a_buffer_that_will_not_fill_by_itself_fails():
    world = converged(specs.fixed(3))
    declined = ScaleUpEvent(adds_a_node=False, message="max node group size reached")
    world.plan(scale_up_events=dict.fromkeys(world.pods, declined))

    health = argo_cd(stored(world))
    assert (health["status"], declined.message in health["message"]) == ("Degraded", True)
    assert flux(stored(world)) == "failed"


@pytest.mark.parametrize("spec", [specs.fixed(2), INVALID])
def test_a_status_of_an_earlier_spec_is_progress(spec):
    config = stored(converged(spec), edits=1)

    assert (argo_cd(config)["status"], flux(config)) == ("Progressing", "inProgress")


def test_a_new_config_is_progress():
    (version,) = custom_resource_definition()["spec"]["versions"]
    status = version["schema"]["openAPIV3Schema"]["properties"]["status"]["default"]
    config = {"metadata": {"generation": 1}, "status": status}

    assert (argo_cd(config)["status"], flux(config)) == ("Progressing", "inProgress")
