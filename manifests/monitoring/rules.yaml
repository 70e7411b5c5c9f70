# Prometheus alerting rules. The chart makes its PrometheusRule from this file.
#
# No alert carries a label of the scraped pod, so a new leader continues its predecessor's alerts.
# Only a leader has the groups' gauges. While there is none, the part after `or` stands in with the
# last values, or every failover would restart the wait. Three minutes cover the Lease, the new
# leader's lists, and a scrape interval of a minute on either side.
#
# The alerts about a group carry the reason for its shortfall. To Prometheus, another label value is
# another alert, so a new reason would restart `for` and resolve the old alert. Instead, `:since`
# records when the shortfall began, whatever its reasons, and an alert that fires keeps itself
# firing, through ALERTS, until the shortfall ends. Each rule relies on those above it.
groups:
  - name: bufferop
    rules:
      - alert: BufferOperatorHighReconcileErrorRate
        expr: sum(rate(buffer_operator_reconcile_errors_total[5m])) > 0.1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: bufferop's reconciles keep failing.
          description: '{{ $value | printf "%.2f" }} reconciles fail each second. The leader logs why.'
          runbook: docs/operate/monitoring.md#bufferoperatorhighreconcileerrorrate

      # Each config's one reason for Ready. It stays as it was while there is no leader, and is
      # empty under an operator that exports no conditions.
      - record: config:buffer_operator_ready_reason:info
        expr: |-
          topk by (config_namespace, config) (1,
            max by (config_namespace, config, reason) (buffer_operator_condition{condition="Ready"})
          )
          or on (config_namespace, config) (
            config:buffer_operator_ready_reason:info
            and on (config_namespace, config) last_over_time(buffer_operator_condition[3m])
          )
          or on (config_namespace, config) group by (config_namespace, config) (
            last_over_time(buffer_operator_placeholder_pods_current[3m])
          )

      - record: group:buffer_operator_mismatch:pods
        expr: |-
          (
            max by (config_namespace, config, type, pool) (abs(
              buffer_operator_placeholder_pods_current - buffer_operator_placeholder_pods_desired
            ))
            or
            max by (config_namespace, config, type, pool) (abs(
              last_over_time(buffer_operator_placeholder_pods_current[3m])
              - last_over_time(buffer_operator_placeholder_pods_desired[3m])
            ))
          ) > 5

      - record: group:buffer_operator_mismatch:since
        expr: |-
          (group:buffer_operator_mismatch:since and group:buffer_operator_mismatch:pods)
          or timestamp(group:buffer_operator_mismatch:pods)

      - alert: BufferOperatorPlaceholderMismatch
        expr: |-
          (group:buffer_operator_mismatch:pods and time() - group:buffer_operator_mismatch:since >= 600)
          * on (config_namespace, config) group_left (reason) config:buffer_operator_ready_reason:info
          or
          max by (config_namespace, config, type, pool, reason) (
            ALERTS{alertname="BufferOperatorPlaceholderMismatch", alertstate="firing"}
          )
          * on (config_namespace, config, type, pool) group_left () group:buffer_operator_mismatch:pods
        labels:
          severity: warning
        annotations:
          summary: A buffer has too few or too many placeholders.
          description: >-
            The {{ $labels.type }} group{{ with $labels.pool }} for pool {{ . }}{{ end }} of
            {{ $labels.config_namespace }}/{{ $labels.config }} is {{ $value }} pods off its target.
          runbook: docs/operate/monitoring.md#bufferoperatorplaceholdermismatch

      # The chart replaces the number at the end with prometheusRule.pendingPods.
      - record: group:buffer_operator_pending:pods
        expr: |-
          (
            max by (config_namespace, config, type, pool) (
              buffer_operator_placeholder_pods_current - buffer_operator_placeholder_pods_ready
            )
            or
            max by (config_namespace, config, type, pool) (
              last_over_time(buffer_operator_placeholder_pods_current[3m])
              - last_over_time(buffer_operator_placeholder_pods_ready[3m])
            )
          ) >= 1

      - record: group:buffer_operator_pending:since
        expr: |-
          (group:buffer_operator_pending:since and group:buffer_operator_pending:pods)
          or timestamp(group:buffer_operator_pending:pods)

      - alert: PlaceholderPodsPendingTooLong
        expr: |-
          (group:buffer_operator_pending:pods and time() - group:buffer_operator_pending:since >= 600)
          * on (config_namespace, config) group_left (reason) config:buffer_operator_ready_reason:info
          or
          max by (config_namespace, config, type, pool, reason) (
            ALERTS{alertname="PlaceholderPodsPendingTooLong", alertstate="firing"}
          )
          * on (config_namespace, config, type, pool) group_left () group:buffer_operator_pending:pods
        labels:
          severity: warning
        annotations:
          summary: A buffer has had placeholders that do not run for 10 minutes.
          description: >-
            The {{ $labels.type }} group{{ with $labels.pool }} for pool {{ . }}{{ end }} of
            {{ $labels.config_namespace }}/{{ $labels.config }} has {{ $value }} Pending.
          runbook: docs/operate/monitoring.md#placeholderpodspendingtoolong

      - alert: BufferOperatorNoLeader
        expr: absent(buffer_operator_leader == 1)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: No replica of bufferop leads, or none is scraped.
          description: Without a leader, preempted placeholders are not replaced.
          runbook: docs/operate/monitoring.md#bufferoperatornoleader

      - alert: BufferBudgetSpent
        expr: |-
          max by (config_namespace, config) (
            last_over_time(buffer_operator_condition{condition="Effective", reason="BudgetSpent"}[3m])
          )
        labels:
          severity: warning
        annotations:
          summary: A buffer has spent its budget.
          description: '{{ $labels.config_namespace }}/{{ $labels.config }} holds no room, so pods wait for nodes.'
          runbook: docs/operate/monitoring.md#bufferbudgetspent
