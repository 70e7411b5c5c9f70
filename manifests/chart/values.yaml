image:
  # The operator's image. A released chart names the released one.
  repository: localhost/bufferop
  # Empty for the chart's appVersion. In a released chart it ends in that image's digest, so set it
  # too for an image of your own.
  tag: ""
# As in a Pod.
imagePullSecrets: []

# One replica acts, and the others stand by.
replicas: 2

# There is no CPU limit, because throttling would delay replacements and the Lease's renewal.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

# As in a Pod.
nodeSelector:
  kubernetes.io/os: linux
# As in a Pod.
tolerations: []
# As in a Pod. A podAntiAffinity here replaces the preference for different nodes.
affinity: {}
# As in a Pod. One with no labelSelector selects the operator's pods.
topologySpreadConstraints: []
# As in a Pod.
priorityClassName: ""

# Labels for the operator's pods, and not for placeholders.
podLabels: {}
# Annotations for the operator's pods, and not for placeholders.
podAnnotations: {}

# The most placeholders of all configs together. With null there is no cap, and 0 allows none.
maxPlaceholders: null
# The most spare nodes of all configs together. With null there is no cap, and 0 allows none.
maxSpareNodes: null
# The most that all placeholders together may request, as in `{cpu: 100, memory: 400Gi}`.
maxRequests: {}
# The only namespaces that get placeholders, as in `[buffers, team-*]`. Empty for all.
allowedNamespaces: []
# The kill switch: it removes every placeholder of every config.
suspendAll: false

# Kinds besides Deployment, StatefulSet and CronJob that configs may name under bufferPods.workload,
# as in `[{apiGroup: argoproj.io, resource: rollouts}]`. The operator gets read rights to them.
workloadKinds: []

# Flags of `bufferop run`, as in `[--log-level=debug]`. The chart refuses --metrics-address,
# --leader-elect-namespace and --no-leader-elect.
args: []
# More variables, as in a container: `[{name: OTEL_EXPORTER_OTLP_ENDPOINT, value: ...}]`.
env: []

serviceMonitor:
  # Whether to create a ServiceMonitor. It needs the Prometheus Operator's CRDs.
  enabled: false
  # The labels by which your Prometheus selects ServiceMonitors.
  labels: {}

prometheusRule:
  # Whether to create a PrometheusRule with the alerts. It needs the Prometheus Operator's CRDs.
  enabled: false
  # The labels by which your Prometheus selects PrometheusRules.
  labels: {}
  # PlaceholderPodsPendingTooLong fires for a group with at least this many Pending pods.
  pendingPods: 1

networkPolicy:
  # Whether to refuse all incoming traffic but that to the metrics port. Outgoing traffic is free.
  enabled: false
  # Who may reach that port, as in a NetworkPolicy's `from`. Empty for anyone.
  from: []
