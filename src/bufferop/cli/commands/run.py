"""`bufferop run`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from bufferop import __version__
from bufferop.api import names
from bufferop.cli.flags import policy
from bufferop.cli.flags.values import address, namespace_name, option, seconds
from bufferop.cli.lifecycle import fail, hidden, long_lived_allocations, run_until_signalled


def _duration(flag: str, meaning: str) -> object:
    return option(flag, meaning, parser=seconds, metavar="DURATION")


def run(
    invocation: typer.Context,
    kubeconfig: Annotated[
        Path | None,
        option("--kubeconfig", "Default: KUBECONFIG, ~/.kube/config, then the pod's account."),
    ] = None,
    context: Annotated[str | None, option("--context", "The kubeconfig context to use.")] = None,
    metrics_address: Annotated[
        str | None,
        option(
            "--metrics-address",
            "For /metrics, /healthz and /readyz. Default: :8080 in a pod, else 127.0.0.1:8080.",
            metavar="HOST:PORT",
        ),
    ] = None,
    leader_elect: Annotated[
        bool, option("--leader-elect/--no-leader-elect", "Act only while holding the Lease.")
    ] = True,
    leader_elect_namespace: Annotated[
        str,
        option(
            "--leader-elect-namespace",
            "The namespace of the Lease.",
            callback=namespace_name,
        ),
    ] = names.OPERATOR_NAMESPACE,
    lease_duration: Annotated[
        float,
        _duration("--leader-elect-lease-duration", "How long a standby waits for a silent leader."),
    ] = 15,
    renew_deadline: Annotated[
        float,
        _duration("--leader-elect-renew-deadline", "How long a leader acts without a renewal."),
    ] = 10,
    retry_period: Annotated[
        float, _duration("--leader-elect-retry-period", "The time between tries at the Lease.")
    ] = 2,
    dry_run: Annotated[
        bool, option("--dry-run", "Log what would be done. Write nothing, not even the Lease.")
    ] = False,
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"],
        option("--log-level", "What to log. debug adds each pod."),
    ] = "info",
    log_format: Annotated[
        Literal["auto", "json", "console"],
        option("--log-format", "auto is console on a terminal, and json elsewhere."),
    ] = "auto",
) -> None:
    """Run the operator, in a cluster or against a kubeconfig.

    The exit code is 0 after a signal. A missing kubeconfig, CRD, permission, namespace or port ends
    the start with one line that says what to do. Logs go to standard error.

    /healthz fails when a watch, a reconcile or the election is stuck far past its own timeouts, but
    not when the API server is down. /readyz fails until the start-up checks have passed, and while
    a new leader lists the cluster. A standby is ready.

    To export a span for each reconcile and each of its requests, set OTEL_EXPORTER_OTLP_ENDPOINT.
    OTEL_EXPORTER_OTLP_PROTOCOL is http/protobuf or `grpc`, OTEL_TRACES_EXPORTER is a list of
    `otlp`, `console` and `none`, and the other standard variables apply. An unknown choice is
    logged and ignored.

    \b
    Examples:
      bufferop run --no-leader-elect
      bufferop run --dry-run --context staging
    """
    # structlog would load rich, a tenth of all imports, for tracebacks that we do not use.
    with long_lived_allocations(), hidden("rich"):
        import structlog

        from bufferop.kube.credentials import find_credentials, in_cluster
        from bufferop.kube.errors import CredentialsError
        from bufferop.operator.process import operate
        from bufferop.operator.settings import Election, Settings, StartupError
        from bufferop.planning.policy import Policy
        from bufferop.runtime.election import LeaseTiming
        from bufferop.telemetry.logs import configure_logs
        from bufferop.telemetry.traces import TracingError, export_traces

    if not lease_duration > renew_deadline > retry_period:
        raise typer.BadParameter(
            "the lease duration must be above the renew deadline, and that above the retry period",
            param_hint="--leader-elect-*",
        )
    default_address = ":8080" if in_cluster() else "127.0.0.1:8080"
    host, port = address(metrics_address or default_address, "--metrics-address")
    timing = LeaseTiming(lease_duration, renew_deadline, retry_period)
    settings = Settings(
        host,
        port,
        Policy(**policy.policy_fields(invocation.params)),
        Election(leader_elect_namespace, timing) if leader_elect and not dry_run else None,
        dry_run,
    )
    configure_logs(log_level, log_format)
    try:
        credentials = find_credentials(kubeconfig, context)
        with export_traces(names.OPERATOR, __version__) as traces:
            run_until_signalled(operate(credentials, settings, traces))
    except (CredentialsError, StartupError, TracingError) as error:
        fail(error)
    except Exception:
        structlog.get_logger().exception("a task died")
        raise typer.Exit(1) from None
