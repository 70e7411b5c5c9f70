image:
  repository: localhost/bufferop
  # Empty for the chart's appVersion. It may end in a digest, as it does in a released chart.
  tag: ""
imagePullSecrets: []

# One acts, and the others stand by.
replicas: 2

# No CPU limit: throttling would delay replacements and the Lease's renewal.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# A podAntiAffinity here replaces the preference for different nodes.
affinity: {}
# One with no labelSelector selects the operator's pods.
topologySpreadConstraints: []
priorityClassName: ""

# For the operator's pods, and not for placeholders.
podLabels: {}
podAnnotations: {}

# Guard rails for all configs together, as the flags of the same names. A cap of 0 allows none.
maxPlaceholders: null
maxSpareNodes: null
# As in {cpu: 100, memory: 400Gi}.
maxRequests: {}
# As in [buffers, team-*]. Empty for all.
allowedNamespaces: []
# The kill switch: it removes every placeholder of every config.
suspendAll: false

# Kinds besides Deployment and StatefulSet that configs may name under bufferPods.workload. The
# operator gets read rights to them: [{apiGroup: argoproj.io, resource: rollouts}].
workloadKinds: []

# Flags of `bufferop run`, as in [--log-level=debug].
args: []
# More variables, as in a container: [{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: ...}].
env: []

# Needs the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  # Those by which your Prometheus selects ServiceMonitors.
  labels: {}

# The alerts of docs/monitoring.md. Needs the Prometheus Operator's CRDs.
prometheusRule:
  enabled: false
  # Those by which your Prometheus selects PrometheusRules.
  labels: {}
  # PlaceholderPodsPendingTooLong fires for a group with at least this many Pending pods.
  pendingPods: 1

# Closes the pods to all incoming traffic but that to the metrics port.
networkPolicy:
  enabled: false
  # Who may reach that port, as in a NetworkPolicy's `from`. Empty for anyone.
  from: []
