"""The Helm chart: what it renders, and its life in a real control plane."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from bufferop import __version__
from bufferop.api import names
from bufferop.cli.flags.policy import policy_fields
from bufferop.cli.inputs.container_flags import flags_in
from bufferop.cluster import node_pool
from bufferop.sandbox import objects
from bufferop.sandbox.binaries import kubernetes_programs
from bufferop.sandbox.cluster import sandbox
from hack.generated import generated_files
from tests.support import specs
from tests.support.cluster import ROOT, kubectl, pool, run_program
from tests.support.commands import as_file, manifest
from tests.support.operator import Operator
from tests.support.programs import helm_program
from tests.support.prometheus import RULES
from tests.support.real_nodes import LAST_RELEASE
from tests.support.waiting import eventually

CHART = ROOT / "manifests/chart"
CRD = ("CustomResourceDefinition", "bufferconfigs.buffer.tke.cloud.tencent.com")
DEPLOYMENT = ("Deployment", names.OPERATOR)
NOTICE = ("ConfigMap", "placeholder-pods-hold-nodes-until-you-delete-their-bufferconfigs")
ALERTS = ("PrometheusRule", names.OPERATOR)
OPTIONS = {
    name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "networkPolicy")
}


def by_name(text):
    found = [each for each in yaml.safe_load_all(text) if each]
    named = {(each["kind"], each["metadata"]["name"]): each for each in found}
    assert len(named) == len(found)
    return named


def pod_of(rendered):
    return rendered[DEPLOYMENT]["spec"]["template"]["spec"]


@pytest.fixture
async def helm(tmp_path):
    program = await helm_program()

    async def run(*arguments, **options):
        # A home of its own, so that it finds no kubeconfig or plugin of the user's.
        env = {"HOME": str(tmp_path)}
        return await run_program(program, *arguments, env=env, **options)

    return run


@pytest.fixture
def template(helm):
    async def run(values, namespace=names.OPERATOR_NAMESPACE, chart=CHART, **options):
        arguments = ("template", "release", chart, f"--namespace={namespace}", "--values=-")
        return await helm(*arguments, stdin=json.dumps(values), **options)

    return run


@pytest.fixture
def render(template):
    async def run(values, **options):
        return by_name((await template(values, **options)).stdout)

    return run


@pytest.fixture
async def bare():
    """A control plane that has nothing of bufferop's."""
    async with sandbox(await kubernetes_programs()) as box:
        await kubectl(box.plane, "delete", "crd", "--all")
        yield box.plane


async def test_it_renders_what_kustomize_does_but_for_the_namespace(render):
    built = await run_program(
        await kubernetes_programs() / "kubectl", "kustomize", ROOT / "manifests"
    )
    expected = by_name(built.stdout)
    del expected["Namespace", names.OPERATOR_NAMESPACE]
    expected[CRD]["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}

    rendered = await render({})
    del rendered[NOTICE]
    assert rendered == expected


async def test_it_renders_the_same_without_symbolic_links_as_flux_fetches_it(render, tmp_path):
    def links(folder, entries):
        return [each for each in entries if Path(folder, each).is_symlink()]

    fetched = shutil.copytree(CHART, tmp_path / "fetched", ignore=links)

    assert await render(OPTIONS, chart=fetched) == await render(OPTIONS)


def test_it_holds_no_copy_that_is_not_kept_in_step():
    copies = {*CHART.glob("base/*"), *CHART.glob("monitoring/*")}

    assert copies == {path for path in generated_files() if path.parent.parent == CHART}


async def test_openshift_may_choose_the_user_and_elsewhere_the_images_is_not_root(render):
    pod = pod_of(await render({}))
    security = pod["securityContext"] | pod["containers"][0]["securityContext"]

    assert not security.keys() & {"runAsUser", "runAsGroup", "fsGroup", "seLinuxOptions"}
    # The kubelet can verify runAsNonRoot only for a user that is a number.
    assert security["runAsNonRoot"]
    assert re.findall(r"(?m)^USER (.*)", (ROOT / "Containerfile").read_text()) == ["65532:65532"]


async def test_the_chart_and_its_image_have_the_packages_version(render):
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["version"] == __version__
    assert pod_of(await render({}))["containers"][0]["image"].endswith(f":{__version__}")


async def test_it_passes_helms_lint_and_a_package_of_it_stands_alone(helm, render, tmp_path):
    await helm("lint", "--strict", CHART)
    await helm("package", CHART, f"--destination={tmp_path}")

    (package,) = tmp_path.glob("*.tgz")
    assert await render(OPTIONS, chart=package) == await render(OPTIONS)


async def test_everything_follows_the_releases_namespace(template):
    printed = (await template(OPTIONS, namespace="123")).stdout

    assert names.OPERATOR_NAMESPACE not in printed
    found = {each["metadata"].get("namespace") for each in by_name(printed).values()}
    assert found == {"123", None}


async def test_values_reach_the_deployment(render):
    placement = {
        "imagePullSecrets": [{"name": "registry"}],
        "tolerations": [{"key": "system", "operator": "Exists"}],
        "priorityClassName": "system-cluster-critical",
    }
    node_affinity = {"preferredDuringSchedulingIgnoredDuringExecution": []}
    variable = {"name": "OTEL_SERVICE_NAME", "value": "buffers"}
    usual = pod_of(await render({}))

    rendered = await render(
        placement
        | {
            "image": {"repository": "example.com/bufferop", "tag": "1.10"},
            "replicas": 0,
            "resources": {"limits": {"memory": "1Gi"}},
            "nodeSelector": {"pool": "system"},
            "affinity": {"nodeAffinity": node_affinity},
            "args": ["--dry-run"],
            "env": [variable],
        }
    )

    (container,) = usual["containers"]
    container["image"] = "example.com/bufferop:1.10"
    container["resources"]["limits"]["memory"] = "1Gi"
    container["args"].append("--dry-run")
    container["env"].append(variable)
    usual["nodeSelector"]["pool"] = "system"
    usual["affinity"]["nodeAffinity"] = node_affinity
    assert pod_of(rendered) == usual | placement
    assert rendered[DEPLOYMENT]["spec"]["replicas"] == 0


async def test_pods_take_labels_annotations_and_spread_constraints(render):
    zones = {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway"}
    racks = zones | {"topologyKey": "rack", "labelSelector": {"matchLabels": {"team": "a"}}}
    ours = {"app.kubernetes.io/name": names.OPERATOR}

    rendered = await render(
        {
            "podLabels": {"team": "a"},
            "podAnnotations": {"prometheus.io/scrape": "true"},
            "topologySpreadConstraints": [zones, racks],
        }
    )

    spec = rendered[DEPLOYMENT]["spec"]
    assert spec["selector"] == {"matchLabels": ours}
    assert spec["template"]["metadata"] == {
        "labels": ours | {"team": "a"},
        "annotations": {"prometheus.io/scrape": "true"},
    }
    spread = pod_of(rendered)["topologySpreadConstraints"]
    assert spread == [zones | {"labelSelector": spec["selector"]}, racks]


async def test_guard_rails_become_flags_that_the_operator_reads(render):
    rendered = await render(
        {
            "maxPlaceholders": 1_000_000,
            "maxSpareNodes": 0,
            "maxRequests": {"cpu": 1.5, "memory": "400Gi", "nvidia.com/gpu": 0},
            "allowedNamespaces": ["buffers", "team-*"],
            "suspendAll": True,
        }
    )

    arguments = pod_of(rendered)["containers"][0]["args"]
    assert arguments == [
        "run",
        "--max-placeholders=1000000",
        "--max-spare-nodes=0",
        "--max-requests=cpu=1.5,memory=400Gi,nvidia.com/gpu=0",
        "--allowed-namespaces=buffers,team-*",
        "--suspend-all",
    ]
    given = {name.replace("-", "_"): value for name, value in flags_in(arguments).items()}
    assert policy_fields(given).keys() == given.keys()


async def test_workload_kinds_add_the_rules_that_kustomize_users_apply(render):
    role = ("ClusterRole", names.OPERATOR)
    optional = by_name((ROOT / "manifests/optional/argo-rollouts.yaml").read_text())
    expected = (await render({}))[role]["rules"] + optional["ClusterRole", "bufferop-rollouts"][
        "rules"
    ]

    rendered = await render(
        {"workloadKinds": [{"apiGroup": "argoproj.io", "resource": "rollouts"}]}
    )
    assert rendered.pop(role)["rules"] == expected
    assert rendered.items() <= (await render({})).items(), "the reader roles get none"


async def test_defaults_can_be_removed(render):
    values = {"nodeSelector": None, "resources": None, "affinity": {"podAntiAffinity": {}}}

    pod = pod_of(await render(values))

    assert "nodeSelector" not in pod
    assert (pod["containers"][0]["resources"], pod["affinity"]) == ({}, values["affinity"])


@pytest.mark.parametrize(
    "text", ["true", "no", "1.0", "010", "*", "a: b # c", "{{ .Values }}", "'\"\n---\nkind: Pod\n"]
)
async def test_values_stay_text(render, text):
    peers = [{"podSelector": {"matchLabels": {"key": text}}}]
    rendered = await render(
        {
            "args": [text],
            "env": [{"name": "KEY", "value": text}],
            "nodeSelector": {"key": text},
            "priorityClassName": text,
            "podLabels": {"key": text},
            "podAnnotations": {"key": text},
            "serviceMonitor": {"enabled": True, "labels": {"key": text}},
            "prometheusRule": {"enabled": True, "labels": {"key": text}},
            "networkPolicy": {"enabled": True, "from": peers},
        }
    )

    pod = pod_of(rendered)
    (container,) = pod["containers"]
    assert container["args"][-1] == container["env"][-1]["value"] == text
    assert pod["nodeSelector"]["key"] == pod["priorityClassName"] == text
    metadata = rendered[DEPLOYMENT]["spec"]["template"]["metadata"]
    assert metadata["labels"]["key"] == metadata["annotations"]["key"] == text
    assert rendered["ServiceMonitor", names.OPERATOR]["metadata"]["labels"]["key"] == text
    assert rendered[ALERTS]["metadata"]["labels"]["key"] == text
    assert rendered["NetworkPolicy", names.OPERATOR]["spec"]["ingress"][0]["from"] == peers


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"replicas": -1}, "replicas"),
        ({"image": {"tag": 1.10}}, "tag"),
        ({"args": "--dry-run"}, "args"),
        ({"env": [{"name": "KEY", "value": True}]}, "env"),
        ({"networkPolicy": {"enabled": "false"}}, "enabled"),
        ({"prometheusRule": {"pendingPods": 0}}, "pendingPods"),
        ({"prometheusRule": {"pendingPods": "1 or up"}}, "pendingPods"),
        ({"prometheusRule": {"pendingPods": None}}, "pendingPods"),
        ({"podLabels": {"app.kubernetes.io/name": "other"}}, "Remove app.kubernetes.io/name"),
        ({"podAnnotations": {"prometheus.io/scrape": True}}, "podAnnotations"),
        ({"topologySpreadConstraints": [{"maxSkew": 1}]}, "topologyKey"),
        ({"maxPlaceholders": -1}, "maxPlaceholders"),
        ({"maxRequests": {"memory": "400GB"}}, "maxRequests"),
        ({"maxRequests": {"gpu": 1}}, "gpu"),
        ({"allowedNamespaces": ["a,b"]}, "allowedNamespaces"),
        ({"suspendAll": "false"}, "suspendAll"),
        ({"args": ["--metrics-address=:9090"]}, "Remove --metrics-address"),
        ({"args": ["--leader-elect-namespace", "other"]}, "Remove --leader-elect-namespace"),
        ({"env": [{"name": "BUFFEROP_LEADER_ELECT", "value": "0"}]}, "Remove BUFFEROP_LEADER"),
    ],
)
async def test_wrong_values_are_refused_by_name(template, values, complaint):
    done = await template(values, check=False)

    assert done.returncode == 1
    assert complaint in done.stderr.partition("Error:")[2]


async def test_the_alerts_are_those_of_the_rules_file(render):
    rendered = await render(OPTIONS)

    assert rendered[ALERTS]["spec"] == yaml.safe_load(RULES.read_text())


async def test_the_pending_count_changes_that_alerts_threshold_and_nothing_else(render):
    before, after = RULES.read_text().split(">= 1\n")

    rendered = await render({"prometheusRule": {"enabled": True, "pendingPods": 1_000_000}})

    assert rendered[ALERTS]["spec"] == yaml.safe_load(f"{before}>= 1000000\n{after}")


async def test_selectors_and_ports_lead_to_the_operators_pods(render):
    rendered = await render(OPTIONS)

    def spec(kind):
        return rendered[kind, names.OPERATOR]["spec"]

    pods = {"matchLabels": spec("Deployment")["template"]["metadata"]["labels"]}
    assert spec("PodDisruptionBudget")["selector"] == spec("NetworkPolicy")["podSelector"] == pods
    assert spec("Service")["selector"] == pods["matchLabels"]
    service_labels = rendered["Service", names.OPERATOR]["metadata"]["labels"]
    assert spec("ServiceMonitor")["selector"] == {"matchLabels": service_labels}
    (port,), (served,) = pod_of(rendered)["containers"][0]["ports"], spec("Service")["ports"]
    assert served["targetPort"] == port["name"]
    assert spec("NetworkPolicy")["ingress"] == [{"ports": [{"port": port["name"]}]}]
    assert spec("ServiceMonitor")["endpoints"] == [{"port": served["name"]}]


async def test_a_release_works_upgrades_the_crd_and_leaves_configs_when_it_goes(
    bare, helm, render, tmp_path
):
    namespace = "elsewhere"
    release = ("bufferop", f"--namespace={namespace}", f"--kubeconfig={bare.kubeconfig}")

    async def get(*arguments):
        return json.loads((await kubectl(bare, "get", "-o=json", *arguments)).stdout)

    async def short_names():
        return (await get("/".join(CRD)))["spec"]["names"]["shortNames"]

    async def existing():
        printed = yaml.safe_dump_all(expected.values())
        done = await kubectl(bare, "get", "-f-", "--ignore-not-found", "-o=json", stdin=printed)
        found = json.loads(done.stdout)
        return {(each["kind"], each["metadata"]["name"]) for each in found.get("items", [found])}

    # An earlier release, with another CRD. With one node, the standby must share it.
    earlier = shutil.copytree(CHART, tmp_path / "earlier")
    crd = earlier / "base/bufferconfigs.yaml"
    crd.write_text(crd.read_text().replace("- bufcfg", "- earlier"))
    await objects.create(bare.client, objects.node(pool(), "only"))
    await helm("install", *release, earlier, "--create-namespace", "--wait", "--timeout=60s")
    assert await short_names() == ["earlier"]

    await helm("upgrade", *release, CHART, "--set=networkPolicy.enabled=true")
    assert await short_names() == ["bufcfg"]
    expected = await render({"networkPolicy": {"enabled": True}}, namespace=namespace)
    assert await existing() == expected.keys()

    # The release's account and roles are all that the operator needs.
    config = await objects.create(
        bare.client,
        {
            "apiVersion": names.API_VERSION,
            "kind": "BufferConfig",
            "metadata": {"name": "kept", "namespace": "default"},
            "spec": specs.fixed(2),
        },
    )

    async def summary():
        stored = json.loads(await bare.client.request("GET", objects.path_of(config)))
        return stored["status"]["summary"]["bufferPods"]

    kubeconfig = bare.write_kubeconfig("release", await bare.token_for(namespace, names.OPERATOR))
    env = {"BUFFEROP_LEADER_ELECT_NAMESPACE": namespace}
    operator = Operator(kubeconfig, tmp_path / "operator.log", env=env)
    try:
        await eventually(summary, equals="2/2")
    finally:
        operator.process.kill()

    assert "[{}] {}\n".format(*NOTICE) in (await helm("uninstall", *release)).stdout
    await eventually(existing, equals={CRD, NOTICE})
    assert await summary() == "2/2"

    notes = (await helm("install", *release, CHART)).stdout
    assert (await get("bufcfg/kept"))["metadata"]["uid"] == config["metadata"]["uid"]

    see, remove = (each.split() for each in re.findall("them: +kubectl (.*)", notes))
    assert (await kubectl(bare, *see)).stdout.count(" only ") == 2
    await kubectl(bare, *remove)

    async def placeholders():
        return (await kubectl(bare, *see)).stdout

    await eventually(placeholders, equals="")


async def test_the_last_release_upgrades_although_a_priority_class_is_immutable(
    bare, helm, tmp_path
):
    release = ("bufferop", "--namespace=elsewhere", f"--kubeconfig={bare.kubeconfig}")
    archive = tmp_path / "last.tar"
    await run_program(
        "git", "archive", f"--output={archive}", LAST_RELEASE, "manifests/chart", cwd=ROOT
    )
    shutil.unpack_archive(archive, tmp_path, filter="data")

    async def classes():
        found = json.loads((await kubectl(bare, "get", "priorityclasses", "-o=json")).stdout)
        return {
            name: (each["metadata"]["uid"], each["value"], each["preemptionPolicy"])
            for each in found["items"]
            if (name := each["metadata"]["name"]).startswith("buffer-")
        }

    await helm("install", *release, tmp_path / "manifests/chart", "--create-namespace")
    before = await classes()
    assert before.keys() == {names.BUFFER_CLASS, names.ANCHOR_CLASS}
    patch = ("priorityclass", names.BUFFER_CLASS, "-p", '{"preemptionPolicy": "Never"}')
    assert "immutable" in (await kubectl(bare, "patch", *patch, check=False)).stderr

    await helm("upgrade", *release, CHART)

    after = await classes()
    assert after.pop(names.BUFFER_CLASS + names.NONPREEMPTING)[1:] == (-10, "Never")
    assert after == before
    account = f"--as=system:serviceaccount:elsewhere:{names.OPERATOR}"
    assert (await kubectl(bare, "auth", "can-i", "patch", "pods", account)).stdout == "yes\n"
    pools = await kubectl(bare, "get", f"--raw={node_pool.PATH}", account, check=False)
    assert "(NotFound)" in pools.stderr, "it is allowed, and Karpenter is not installed"

    await helm("rollback", *release)
    assert await classes() == before
    await helm("upgrade", *release, CHART)
    await helm("uninstall", *release)
    assert await classes() == {}


async def test_wait_passes_a_suspended_config_and_fails_an_invalid_one_with_the_cause(
    cluster, operator, helm, tmp_path
):
    chart = tmp_path / "buffers"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: buffers, version: 1.0.0}")
    where = (f"--namespace={cluster.namespace}", f"--kubeconfig={cluster.plane.kubeconfig}")

    async def upgrade(spec, name="buffer", timeout="60s"):
        (chart / "templates/config.yaml").write_text(as_file(manifest(spec, name)))
        flags = ("--install", "--wait", f"--timeout={timeout}")
        done = await helm("upgrade", "buffers", chart, *flags, *where, check=False)
        return done.returncode, done.stderr

    await cluster.add_nodes(1)
    assert await upgrade(specs.fixed(1)) == (0, "")
    assert await upgrade(specs.fixed(1) | {"suspend": True}) == (0, "")

    code, complaint = await upgrade(specs.fixed(1, priorityClassName="missing"))
    assert code == 1
    assert re.search("status: Failed.*PriorityClass missing", complaint), complaint

    # A new config does not pass for ready before the operator has judged it.
    await operator.stop()
    code, complaint = await upgrade(specs.fixed(1), "unseen", timeout="2s")
    assert (code, "status: InProgress" in complaint) == (1, True), complaint
