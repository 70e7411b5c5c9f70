# Copied by hack/generate from crd/bufferconfigs.yaml. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bufferconfigs.buffer.tke.cloud.tencent.com
spec:
  group: buffer.tke.cloud.tencent.com
  scope: Namespaced
  names:
    kind: BufferConfig
    listKind: BufferConfigList
    plural: bufferconfigs
    singular: bufferconfig
    shortNames:
    - bufcfg
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.bufferPods.number
        statusReplicasPath: .status.replicas
        labelSelectorPath: .status.selector
    additionalPrinterColumns:
    - name: Strategy
      type: string
      jsonPath: .spec.bufferPods.strategy
    - name: Pods
      type: string
      jsonPath: .status.summary.bufferPods
    - name: Anchors
      type: string
      jsonPath: .status.summary.anchors
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Effective
      type: string
      jsonPath: .status.conditions[?(@.type=="Effective")].status
    - name: Limited
      type: string
      jsonPath: .status.conditions[?(@.type=="Limited")].reason
    - name: Cooling
      type: string
      jsonPath: .status.conditions[?(@.type=="CoolingDown")].status
      priority: 1
    - name: Room
      type: integer
      jsonPath: .status.statistics.roomForPods
      priority: 1
    - name: Instant
      type: number
      jsonPath: .status.adaptive.achievedPercent
      priority: 1
    - name: Cost
      type: number
      jsonPath: .status.statistics.cost.perMonth
      priority: 1
    - name: Scaled
      type: date
      jsonPath: .status.lastScaleTime
      priority: 1
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Spare capacity, kept ready by low-priority pods that real pods preempt.
        type: object
        required:
        - spec
        properties:
          apiVersion:
            description: The group and version of the API.
            type: string
          kind:
            description: Always BufferConfig.
            type: string
          metadata:
            type: object
          spec:
            required:
            - bufferPods
            type: object
            x-kubernetes-validations:
            - message: buffer pods need a shape; set placeholderPod.resources.requests
              rule: (self.bufferPods.number == 0 && (self.bufferPods.strategy == 'fixed' || has(self.nodeBuffer)
                && self.nodeBuffer.strategy == 'node-only')) || has(self.bufferPods.workload) || self.bufferPods.strategy
                == 'adaptive' || has(self.placeholderPod) && (has(self.placeholderPod.resources) || has(self.placeholderPod.bufferPod)
                && has(self.placeholderPod.bufferPod.resources))
            description: The buffer to keep.
            properties:
              bufferPods:
                type: object
                x-kubernetes-validations:
                - message: strategy proportional needs proportional, and workload needs workload.percentage
                  rule: (self.strategy != 'proportional' || has(self.proportional)) && (self.strategy
                    != 'workload' || has(self.workload) && (has(self.workload.percentage) || has(self.workload.kind)
                    && self.workload.kind == 'CronJob'))
                description: 'Buffer pods are placeholders that reserve CPU, memory or GPUs until a real
                  pod needs them.


                  When the scheduler has preempted for one pod of a controller and at least four others
                  wait, the operator deletes the buffer pods that those need. It holds their replacements
                  back until the burst is bound, for at most 8 s. It does not do this for pods with pod
                  affinity or anti-affinity, ports, volumes or claims, which may be unable to use the
                  room.'
                properties:
                  number:
                    default: 0
                    description: How many buffer pods to keep. Under a computed strategy, it is the least
                      to keep. `kubectl scale` sets it.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  strategy:
                    default: fixed
                    description: '`fixed` keeps `number` pods. The others compute a size: `auto` from
                      the requests of workload pods, `proportional` from the nodes, and `workload` from
                      the replicas of one workload. `adaptive` learns the size that meets a goal.'
                    enum:
                    - fixed
                    - auto
                    - proportional
                    - workload
                    - adaptive
                    type: string
                  backend:
                    enum:
                    - pods
                    - capacityBuffer
                    type: string
                    description: 'What holds the room. With `pods`, the default, it is pause pods. With
                      capacityBuffer it is virtual pods inside an autoscaler that supports CapacityBuffer.
                      Each group is then a PodTemplate and a CapacityBuffer of v1beta1 or v1alpha1, and
                      anchors stay real pods.


                      For virtual pods, Ready comes from bufferop''s model of where they fit, and under
                      Karpenter it never counts more than Karpenter does. They use up no ResourceQuota,
                      and only Cluster Autoscaler from 1.35 cuts them to one, by their requests. An edit
                      of the shape applies to the whole buffer at the same time. The PodTemplate holds
                      the pod as admission leaves it, except for Cluster Autoscaler from 1.36, which runs
                      admission itself.


                      A switch in either direction keeps the nodes and buys none: the old backend goes
                      once the new one has been accepted. The commands `plan` and `simulate` count virtual
                      pods as real ones.'
                  max:
                    default: 200
                    description: The most pods that a computed strategy may ask for. It never cuts below
                      `number`.
                    maximum: 10000
                    minimum: 0
                    type: integer
                  limits:
                    maxProperties: 100
                    type: object
                    description: 'The most that all buffer pods together may request, of any resource.
                      It applies last, so it can cut below `number`. Under `per` it cuts the largest groups
                      first: room for 10 pods, where zones ask for 2, 6 and 9, gives 2, 4 and 4.'
                    additionalProperties:
                      maxItems: 0
                      maxLength: 64
                      maxProperties: 0
                      minimum: 0
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-preserve-unknown-fields: true
                  per:
                    required:
                    - topologyKey
                    type: object
                    x-kubernetes-validations:
                    - message: a group for each node would keep every node for ever; use a spread constraint
                        or nodeBuffer.hold
                      rule: self.topologyKey != 'kubernetes.io/hostname'
                    description: 'Keep a separate group in each zone, or for each value of another node
                      label. Each value is called a domain. `number` and `max` then apply to each domain,
                      in schedules too, and `limits` applies to all of them together.


                      The strategies `auto`, `proportional` and `adaptive` go by the demand, the nodes
                      or the history of each domain. The `workload` strategy gives each an equal share,
                      rounded up. Spread constraints on the same key are left out of the pods. Turning
                      `per` on or off replaces the pods a tenth at a time, with no cooldown, and an adaptive
                      buffer keeps what it has learned.


                      `kubectl scale` sets the number for each domain, while status.replicas is the sum,
                      so a HorizontalPodAutoscaler on the config will overshoot.'
                    properties:
                      topologyKey:
                        description: The node label whose values are the domains, such as topology.kubernetes.io/zone.
                          The hostname is refused. While no node in scope has the label there is one group,
                          so that a pool with no nodes gets its first.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      values:
                        maxItems: 20
                        minItems: 1
                        type: array
                        description: The domains. State them for a zone that has no node yet. By default
                          they are those of the nodes in scope, and one that loses its nodes is remembered
                          for a day or until the selector is edited. A config may have 200 groups, towards
                          which a `per` without `values` counts as 20.
                        items:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                  podSelector:
                    type: object
                    description: Which workload pods count for the `auto` and `adaptive` strategies, for
                      windows that do not refill, and for the metrics of starts. By default, all pods
                      in scope count.
                    properties:
                      matchLabels:
                        maxProperties: 100
                        type: object
                        description: Labels that must all be present with these values.
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      matchExpressions:
                        maxItems: 100
                        type: array
                        description: Requirements that must all hold.
                        items:
                          required:
                          - key
                          - operator
                          type: object
                          properties:
                            key:
                              description: The label to look at.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            operator:
                              description: How the label relates to the values.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              maxItems: 1000
                              type: array
                              description: For In and NotIn.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                  auto:
                    type: object
                    description: Settings of the `auto` strategy.
                    properties:
                      watermark:
                        default: 20
                        description: The percentage of demand plus buffer to keep free. Demand is what
                          the workload pods on nodes in scope request. The size is demand * watermark
                          / (100 - watermark), divided by one buffer pod's request, for whichever requested
                          resource gives the most pods.
                        maximum: 90
                        minimum: 1
                        type: integer
                  proportional:
                    type: object
                    x-kubernetes-validations:
                    - message: set either linear or ladder
                      rule: has(self.linear) != has(self.ladder)
                    description: Settings of the `proportional` strategy. The names and rules are those
                      of cluster-proportional-autoscaler, with `number` and `max` as its `min` and `max`.
                      Unlike there, zero pods are allowed, a `max` of 0 means none, and fractions are
                      exact.
                    properties:
                      basis:
                        default: busy
                        description: With `busy`, only nodes that have a workload pod are counted, so
                          the size falls with the load. With `all`, the nodes that the buffer itself causes
                          are counted too, as cluster-proportional-autoscaler does.
                        enum:
                        - busy
                        - all
                        type: string
                      nodeSelector:
                        maxProperties: 100
                        type: object
                        description: The nodes to count, whatever their taints. `{}` is every node. By
                          default, the nodes in the buffer pods' scope are counted.
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      includeUnschedulableNodes:
                        type: boolean
                        description: Whether to count nodes that are cordoned or not Ready too.
                      linear:
                        type: object
                        x-kubernetes-validations:
                        - message: set nodesPerReplica or coresPerReplica above 0
                          rule: has(self.nodesPerReplica) && self.nodesPerReplica > 0.0 || has(self.coresPerReplica)
                            && self.coresPerReplica > 0.0
                        description: A size in proportion to the count. Set either this or `ladder`.
                        properties:
                          nodesPerReplica:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                            description: One buffer pod for every so many nodes. Fractions are exact,
                              and 0 turns it off.
                          coresPerReplica:
                            maximum: 1000000000
                            minimum: 0
                            type: number
                            description: One buffer pod for every so many cores of allocatable CPU, which
                              is summed and rounded up. The larger of the two results counts.
                          preventSinglePointFailure:
                            type: boolean
                            description: Whether to keep at least 2 buffer pods when more than one node
                              is counted.
                      ladder:
                        type: object
                        description: A size that goes up in steps.
                        properties:
                          nodesToReplicas:
                            description: Pairs of [nodes, buffer pods]. The highest step at or below the
                              count applies, else the lowest.
                            maxItems: 100
                            type: array
                            items:
                              maxItems: 2
                              minItems: 2
                              type: array
                              items:
                                maximum: 1000000000
                                minimum: 0
                                type: integer
                          coresToReplicas:
                            description: Pairs of [cores, buffer pods]. The larger of the two results
                              counts.
                            maxItems: 100
                            type: array
                            items:
                              maxItems: 2
                              minItems: 2
                              type: array
                              items:
                                maximum: 1000000000
                                minimum: 0
                                type: integer
                  adaptive:
                    type: object
                    description: Settings of the `adaptive` strategy.
                    properties:
                      instantStartPercent:
                        default: 95
                        description: The share of new workload pods in scope that should start at once,
                          without waiting for a node.
                        maximum: 99.9
                        minimum: 50
                        type: number
                      learnPlacement:
                        type: boolean
                        description: 'Whether a learned shape also takes the node selector, required node
                          affinity, tolerations and RuntimeClass of its pods. With true, one config serves
                          every pool that its own selector allows, tainted ones included. With false,
                          it serves only the nodes that its own tolerations admit. It has no effect on
                          a shape that is given.


                          Left out, it stays as it was. That is true for a new config, and false for one
                          that was adaptive under a release without this field, so that an upgrade buys
                          nothing in a new pool.'
                  workload:
                    required:
                    - name
                    type: object
                    x-kubernetes-validations:
                    - message: give kind and apiGroup together; apps has Deployment, StatefulSet and ReplicaSet
                      rule: 'has(self.apiGroup) && self.apiGroup != ''apps'' ? has(self.kind) : !has(self.kind)
                        || self.kind in [''Deployment'', ''StatefulSet'', ''ReplicaSet''] || self.kind
                        == ''CronJob'' && !has(self.apiGroup)'
                    description: 'Under any strategy, buffer pods copy this workload''s youngest pod as
                      it was admitted, with its sidecars, defaults and overhead, unless placeholderPod.bufferPod
                      states otherwise. If it has no pod, its template has changed or that pod was resized,
                      they copy a dry run of the template, which is repeated every 5 minutes. Replicas
                      that differ by up to a tenth replace no buffer pod, as long as the larger one fits
                      in the room that is held.


                      They copy requests, the node selector, node affinity, tolerations, the scheduler,
                      host ports, spread constraints with DoNotSchedule, and required anti-affinity on
                      the host. Host ports need a namespace whose Pod Security level allows them.


                      They do not copy preferences among pods, volume claims, or anti-affinity on a key
                      wider than the host, though the room is counted under the latter. Required pod affinity,
                      DRA devices and constraints on two keys wider than the host are not modelled: Effective
                      is then False, and no room is reported.'
                    properties:
                      apiGroup:
                        maxLength: 253
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                        type: string
                        description: The API group of the kind. The default is apps, or batch for a CronJob.
                      kind:
                        maxLength: 63
                        pattern: ^[A-Z][A-Za-z0-9]*$
                        type: string
                        description: 'Deployment, which is the default, StatefulSet, CronJob or another
                          kind, such as Rollout. Any namespaced kind works that has a scale subresource,
                          and a pod template at spec.template or in a Deployment that spec.workloadRef
                          names. The operator needs rights to such a kind, and watches at most 16 of them.


                          For a CronJob, room is made before each run and the run uses it up. What is
                          left 5 minutes after the run was due is given up. The config follows the CronJob''s
                          template, `schedule`, timeZone (or else UTC) and `suspend`. A schedule of `@every`
                          is refused, and a Job that you start by hand is not a run.'
                      name:
                        description: The workload's name.
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                      namespace:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: The workload's namespace. The default is the config's own.
                      percentage:
                        maximum: 1000
                        minimum: 0
                        type: integer
                        description: Under the `workload` strategy, the number of buffer pods as a percentage
                          of the workload's replicas, rounded up. For a CronJob under any strategy, it
                          is a percentage of the job's parallelism, and 100 by default.
                      leadTime:
                        maxLength: 32
                        type: string
                        description: For a CronJob, how long before each run its room is made, such as
                          15m. The default is 10m. If runs are closer together than this, the buffer refills
                          as an ordinary one does.
                        pattern: ^(([0-9]{1,8}(?:\.[0-9]{1,9})?)(ms|s|m|h|d))+$
                      roundDown:
                        type: boolean
                        description: Whether to round the percentage down, as Cluster Autoscaler up to
                          1.36 does for a CapacityBuffer.
              nodeBuffer:
                type: object
                description: Anchors are placeholders that keep whole nodes. Without this section there
                  are none.
                properties:
                  strategy:
                    default: both
                    description: '`resource-only` turns anchors off. `node-only` turns the computed strategies
                      of buffer pods off, though it keeps bufferPods.number, and with neither `count`
                      nor nodePools it holds every node.'
                    enum:
                    - both
                    - resource-only
                    - node-only
                    type: string
                  count:
                    required:
                    - type
                    - value
                    type: object
                    x-kubernetes-validations:
                    - message: a percentage must be at most 100
                      rule: self.type != 'percentage' || self.value <= 100
                    description: 'How many spare nodes to keep empty and ready, in addition to those of
                      nodePools. Each has a spare anchor, whose anti-affinity keeps it away from workload
                      pods, buffer pods and other spare anchors.


                      Under Karpenter, when a small pod takes a large spare, a hold anchor requests the
                      rest of that node so that consolidation does not evict real pods. The hold ends
                      when the node is 90% full or has no real pod, or when the load is back to what it
                      was. No more nodes are held than the group has spares. There is no hold if the NodePool
                      has `consolidationPolicy: WhenEmpty`, `consolidateAfter: Never`, or a permanent
                      budget of 0 for Underutilized. If a ResourceQuota would count the hold, it requests
                      nothing, and Karpenter may move other pods onto the node.'
                    properties:
                      type:
                        description: With `absolute`, `value` is a number of nodes. With `percentage`,
                          it is a percentage of the busy nodes in scope, rounded up.
                        enum:
                        - absolute
                        - percentage
                        type: string
                      value:
                        description: 0 to 1000 nodes, or 0 to 100 percent.
                        maximum: 1000
                        minimum: 0
                        type: integer
                  max:
                    default: 50
                    description: The most spare nodes that a percentage may ask for, in each group.
                    maximum: 1000
                    minimum: 0
                    type: integer
                  per:
                    required:
                    - topologyKey
                    type: object
                    x-kubernetes-validations:
                    - message: a group for each node would keep every node for ever; use a spread constraint
                        or nodeBuffer.hold
                      rule: self.topologyKey != 'kubernetes.io/hostname'
                    description: Keep `count` nodes in each zone or other domain. A pool has a `per` of
                      its own.
                    properties:
                      topologyKey:
                        description: The node label whose values are the domains, such as topology.kubernetes.io/zone.
                          The hostname is refused. While no node in scope has the label there is one group,
                          so that a pool with no nodes gets its first.
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                        type: string
                      values:
                        maxItems: 20
                        minItems: 1
                        type: array
                        description: The domains. State them for a zone that has no node yet. By default
                          they are those of the nodes in scope, and one that loses its nodes is remembered
                          for a day or until the selector is edited. A config may have 200 groups, towards
                          which a `per` without `values` counts as 20.
                        items:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                  fill:
                    type: boolean
                    description: 'Whether each spare anchor requests its whole node, less its DaemonSets
                      and 32Mi of memory, so that any pod with requests must preempt it. Such anchors
                      count against quotas and --max-requests.


                      By default an anchor fills its node wherever an anchor with no requests would fail:
                      under Karpenter, in a pool with only spare nodes on Kubernetes 1.32 to 1.35, and
                      once a pod has landed beside it. It goes on doing so until its selector is edited.
                      It does not start by itself while a quota, a LimitRange or --max-requests has too
                      little room. Under Karpenter it does not start if the node''s size is set otherwise:
                      by a request of a core, 2Gi or a device, by a selector on the instance, or by a
                      NodePool with one size.


                      The request is for the commonest size of busy node, where Karpenter''s nodes count
                      by their cores, and it is remembered while the pool has no nodes. It shrinks as
                      soon as a DaemonSet grows. It grows once nodes have had over 1% more room for 30
                      s. It falls to a smaller size once every busy node has been smaller for a day, or
                      when no node of its size is left and an anchor has been Pending for 10 minutes.
                      A changed request replaces the anchors.'
                  hold:
                    type: boolean
                    description: 'Whether to put a hold anchor on every usable node in scope, so that
                      the autoscaler removes none. By default only the strategy `node-only` does that,
                      and only with neither `count` nor nodePools. Hold anchors follow the nodes with
                      no cooldown, use the anchor''s own selector and tolerations, and cause no new node.
                      A node that two configs would hold gets one anchor.


                      Under Karpenter, a held node that has drifted is replaced by one of the same type.
                      If the NodePool no longer allows that type, turn `hold` off until the node is replaced.
                      When a held node reaches expireAfter, Karpenter removes it, and an anchor asks for
                      one of the same NodePool, zone and type for up to a day. The node is missing while
                      that boots.'
                  nodePools:
                    description: Spare nodes for single pools.
                    maxItems: 100
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                    items:
                      required:
                      - name
                      - nodeSelector
                      - count
                      type: object
                      properties:
                        name:
                          description: The name of the pool in labels, status and metrics.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        nodeSelector:
                          description: The labels of the pool's nodes. They are added to the anchor's
                            own selector.
                          maxProperties: 100
                          type: object
                          additionalProperties:
                            maxLength: 63
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                        count:
                          required:
                          - type
                          - value
                          type: object
                          x-kubernetes-validations:
                          - message: a percentage must be at most 100
                            rule: self.type != 'percentage' || self.value <= 100
                          description: How many of the pool's nodes to keep empty and ready.
                          properties:
                            type:
                              description: With `absolute`, `value` is a number of nodes. With `percentage`,
                                it is a percentage of the busy nodes in scope, rounded up.
                              enum:
                              - absolute
                              - percentage
                              type: string
                            value:
                              description: 0 to 1000 nodes, or 0 to 100 percent.
                              maximum: 1000
                              minimum: 0
                              type: integer
                        tolerations:
                          description: Tolerations for the pool's taints. They are added to the anchor's
                            own.
                          maxItems: 100
                          type: array
                          items:
                            type: object
                            x-kubernetes-validations:
                            - message: operator Exists takes no value, and operator Equal needs a key
                              rule: 'has(self.operator) && self.operator == ''Exists'' ? !has(self.value)
                                || size(self.value) == 0 : has(self.key) && size(self.key) > 0'
                            properties:
                              key:
                                maxLength: 317
                                pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                                description: The taint's key. Leave it out, with operator Exists, to tolerate
                                  every taint.
                              operator:
                                enum:
                                - Equal
                                - Exists
                                type: string
                                description: Equal (the default) compares the value; Exists accepts any.
                              value:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                                description: The taint's value.
                              effect:
                                enum:
                                - ''
                                - NoSchedule
                                - PreferNoSchedule
                                - NoExecute
                                type: string
                                description: The taint's effect. Leave it out to match all effects.
                              tolerationSeconds:
                                type: integer
                                description: How long to stay on a node after a NoExecute taint appears.
                        per:
                          required:
                          - topologyKey
                          type: object
                          x-kubernetes-validations:
                          - message: a group for each node would keep every node for ever; use a spread
                              constraint or nodeBuffer.hold
                            rule: self.topologyKey != 'kubernetes.io/hostname'
                          description: Keep `count` nodes in each zone or other domain of the pool. It
                            is not inherited from nodeBuffer.per.
                          properties:
                            topologyKey:
                              description: The node label whose values are the domains, such as topology.kubernetes.io/zone.
                                The hostname is refused. While no node in scope has the label there is
                                one group, so that a pool with no nodes gets its first.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            values:
                              maxItems: 20
                              minItems: 1
                              type: array
                              description: The domains. State them for a zone that has no node yet. By
                                default they are those of the nodes in scope, and one that loses its nodes
                                is remembered for a day or until the selector is edited. A config may
                                have 200 groups, towards which a `per` without `values` counts as 20.
                              items:
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                        fill:
                          type: boolean
                          description: Replaces nodeBuffer.fill for this pool.
                  workloadLabels:
                    description: Label keys that mark a workload pod, such as `spark-role`, besides `pod-template-hash`,
                      statefulset.kubernetes.io/pod-name and `job-name`. Spare anchors keep away from
                      such pods. Name no key that a DaemonSet's pods carry, or no anchor will fit anywhere.
                    maxItems: 100
                    type: array
                    items:
                      maxLength: 317
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
              placeholderPod:
                type: object
                description: 'What buffer pods and anchors look like, and where they run. Each kind takes
                  a field from its own section (bufferPod or nodeAnchor), then for buffer pods from bufferPods.workload,
                  and then from the top level.


                  After an edit, the operator tries the new pod in a dry run. It then replaces the placeholders
                  a tenth at a time, deleting first, and pauses until the new pods run. A mistyped image
                  therefore costs a tenth of the buffer. If an edit leaves no node in scope for a size
                  that follows the scope, or makes one pod larger than bufferPods.limits, the group stays
                  as it is and its status says so.


                  A placeholder is judged as admission leaves it. The dry run is repeated every minute,
                  and each new pod has a scheduling gate until the operator has found it harmless. There
                  is no gate before Kubernetes 1.27, or for an hour after a role or policy has refused
                  to let one be lifted. The scheduler may then preempt for a harmful pod before it is
                  deleted.


                  Every placeholder is marked `safe-to-evict`, so that Cluster Autoscaler may move it.'
                properties:
                  image:
                    maxLength: 512
                    pattern: ^[!-~]+$
                    type: string
                    description: An image that does nothing. The default is the operator's --placeholder-image.
                      It runs on a read-only file system as user 65535. Where admission refuses that user,
                      as OpenShift's restricted-v2 does, it runs as the non-root user that the namespace
                      assigns.
                  resources:
                    type: object
                    description: The shape of one buffer pod, unless bufferPod states it. Anchors never
                      use this. Left out, the `adaptive` strategy learns it.
                    properties:
                      requests:
                        description: 'What one pod reserves, such as cpu: 500m and memory: 1Gi.'
                        maxProperties: 100
                        type: object
                        additionalProperties:
                          maxItems: 0
                          maxLength: 64
                          maxProperties: 0
                          minimum: 0
                          pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                          x-kubernetes-preserve-unknown-fields: true
                      limits:
                        description: The limits of one pod. A limit with no request is also the request.
                          A GPU request gets its limit by itself, and so does any request where a quota
                          or a LimitRange demands one.
                        maxProperties: 100
                        type: object
                        additionalProperties:
                          maxItems: 0
                          maxLength: 64
                          maxProperties: 0
                          minimum: 0
                          pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                          x-kubernetes-preserve-unknown-fields: true
                  priorityClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: 'A class whose value is below 0 and below the cluster''s default. The
                      default is `buffer-priority-low` (-10) for buffer pods, and `buffer-priority-anchor`
                      (-9) for anchors. Cluster Autoscaler ignores pods below -10.


                      If a PriorityClass or a pod ranks below this class, new placeholders get the class
                      of the same name with the suffix `-nonpreempting`, so that they evict no real pod.
                      The install has `buffer-priority-low-nonpreempting`. A class that is made anew with
                      another value replaces its placeholders.'
                  nodeSelector:
                    maxProperties: 100
                    type: object
                    description: Labels that a node must have. Buffer pods drop this when bufferPod is
                      present.
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  tolerations:
                    maxItems: 100
                    type: array
                    description: Taints to tolerate. Buffer pods drop these when bufferPod is present.
                    items:
                      type: object
                      x-kubernetes-validations:
                      - message: operator Exists takes no value, and operator Equal needs a key
                        rule: 'has(self.operator) && self.operator == ''Exists'' ? !has(self.value) ||
                          size(self.value) == 0 : has(self.key) && size(self.key) > 0'
                      properties:
                        key:
                          maxLength: 317
                          pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                          description: The taint's key. Leave it out, with operator Exists, to tolerate
                            every taint.
                        operator:
                          enum:
                          - Equal
                          - Exists
                          type: string
                          description: Equal (the default) compares the value; Exists accepts any.
                        value:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                          description: The taint's value.
                        effect:
                          enum:
                          - ''
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                          description: The taint's effect. Leave it out to match all effects.
                        tolerationSeconds:
                          type: integer
                          description: How long to stay on a node after a NoExecute taint appears.
                  labels:
                    description: More labels for every placeholder. The operator's own keys are refused.
                    maxProperties: 100
                    type: object
                    additionalProperties:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  annotations:
                    description: More annotations for every placeholder. The operator's own keys are refused,
                      and karpenter.sh/do-not-disrupt gets a warning.
                    maxProperties: 100
                    type: object
                    additionalProperties:
                      type: string
                  imagePullSecrets:
                    maxItems: 100
                    type: array
                    description: Secrets for pulling the image, and those of prePull.
                    items:
                      required:
                      - name
                      type: object
                      properties:
                        name:
                          description: A Secret in the config's namespace.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          type: string
                  schedulerName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: The scheduler of the pods that the buffer is for, if not the default
                      one.
                  runtimeClassName:
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    type: string
                    description: A RuntimeClass for every placeholder.
                  bufferPod:
                    type: object
                    description: Settings for buffer pods alone. When this section is present, buffer
                      pods drop the top-level nodeSelector and tolerations, even if it has none of its
                      own. The status warns when that drops something.
                    properties:
                      resources:
                        type: object
                        description: The shape of one buffer pod. Make it at least that of the pods it
                          makes room for.
                        properties:
                          requests:
                            description: 'What one pod reserves, such as cpu: 500m and memory: 1Gi.'
                            maxProperties: 100
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                          limits:
                            description: The limits of one pod. A limit with no request is also the request.
                              A GPU request gets its limit by itself, and so does any request where a
                              quota or a LimitRange demands one.
                            maxProperties: 100
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: Replaces the top-level class.
                      nodeSelector:
                        maxProperties: 100
                        type: object
                        description: Labels that a node must have. The top-level selector is not inherited.
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      tolerations:
                        maxItems: 100
                        type: array
                        description: Taints to tolerate. The top-level tolerations are not inherited.
                        items:
                          type: object
                          x-kubernetes-validations:
                          - message: operator Exists takes no value, and operator Equal needs a key
                            rule: 'has(self.operator) && self.operator == ''Exists'' ? !has(self.value)
                              || size(self.value) == 0 : has(self.key) && size(self.key) > 0'
                          properties:
                            key:
                              maxLength: 317
                              pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                              description: The taint's key. Leave it out, with operator Exists, to tolerate
                                every taint.
                            operator:
                              enum:
                              - Equal
                              - Exists
                              type: string
                              description: Equal (the default) compares the value; Exists accepts any.
                            value:
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                              description: The taint's value.
                            effect:
                              enum:
                              - ''
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                              description: The taint's effect. Leave it out to match all effects.
                            tolerationSeconds:
                              type: integer
                              description: How long to stay on a node after a NoExecute taint appears.
                      affinity:
                        type: object
                        description: Node and pod affinity, as in a Pod. Preemption frees only one node,
                          so it cannot lift required anti-affinity on any key but kubernetes.io/hostname.
                          Such a term may select only the config's own pods, or the config is refused
                          with BlocksOtherPods.
                        properties:
                          nodeAffinity:
                            type: object
                            description: Nodes to run on.
                            properties:
                              requiredDuringSchedulingIgnoredDuringExecution:
                                required:
                                - nodeSelectorTerms
                                type: object
                                description: The nodes that the pod may run on.
                                properties:
                                  nodeSelectorTerms:
                                    description: Alternatives, of which a node must match one.
                                    maxItems: 20
                                    minItems: 1
                                    type: array
                                    items:
                                      type: object
                                      properties:
                                        matchExpressions:
                                          maxItems: 100
                                          type: array
                                          description: Requirements on the node's labels, which must all
                                            hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The node's label, or in matchFields its field,
                                                  to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How it relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn, or one whole number for
                                                  Gt and Lt.
                                                items:
                                                  type: string
                                        matchFields:
                                          maxItems: 100
                                          type: array
                                          description: Requirements on the node's fields, which must all
                                            hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The node's label, or in matchFields its field,
                                                  to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How it relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn, or one whole number for
                                                  Gt and Lt.
                                                items:
                                                  type: string
                              preferredDuringSchedulingIgnoredDuringExecution:
                                maxItems: 20
                                type: array
                                description: The nodes that the pod would rather run on.
                                items:
                                  required:
                                  - weight
                                  - preference
                                  type: object
                                  properties:
                                    weight:
                                      description: What a match adds to a node's score.
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    preference:
                                      type: object
                                      description: The nodes to prefer.
                                      properties:
                                        matchExpressions:
                                          maxItems: 100
                                          type: array
                                          description: Requirements on the node's labels, which must all
                                            hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The node's label, or in matchFields its field,
                                                  to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How it relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn, or one whole number for
                                                  Gt and Lt.
                                                items:
                                                  type: string
                                        matchFields:
                                          maxItems: 100
                                          type: array
                                          description: Requirements on the node's fields, which must all
                                            hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The node's label, or in matchFields its field,
                                                  to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How it relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                - Gt
                                                - Lt
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn, or one whole number for
                                                  Gt and Lt.
                                                items:
                                                  type: string
                          podAffinity:
                            type: object
                            description: Pods to run beside.
                            properties:
                              requiredDuringSchedulingIgnoredDuringExecution:
                                maxItems: 20
                                type: array
                                description: Terms that must all be met.
                                items:
                                  required:
                                  - topologyKey
                                  type: object
                                  properties:
                                    topologyKey:
                                      description: The node label whose value says which nodes count as
                                        the same place.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                    labelSelector:
                                      type: object
                                      description: The pods that the term is about.
                                      properties:
                                        matchLabels:
                                          maxProperties: 100
                                          type: object
                                          description: Labels that must all be present with these values.
                                          additionalProperties:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                        matchExpressions:
                                          maxItems: 100
                                          type: array
                                          description: Requirements that must all hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The label to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                    namespaces:
                                      maxItems: 100
                                      type: array
                                      description: Their namespaces, by name.
                                      items:
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      description: Their namespaces, by label. An empty selector means
                                        all.
                                      properties:
                                        matchLabels:
                                          maxProperties: 100
                                          type: object
                                          description: Labels that must all be present with these values.
                                          additionalProperties:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                        matchExpressions:
                                          maxItems: 100
                                          type: array
                                          description: Requirements that must all hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The label to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                    matchLabelKeys:
                                      maxItems: 100
                                      type: array
                                      description: Labels on which those pods must agree with this one.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                    mismatchLabelKeys:
                                      maxItems: 100
                                      type: array
                                      description: Labels on which those pods must differ from this one.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                              preferredDuringSchedulingIgnoredDuringExecution:
                                maxItems: 20
                                type: array
                                description: Terms that the scheduler tries to meet.
                                items:
                                  required:
                                  - weight
                                  - podAffinityTerm
                                  type: object
                                  properties:
                                    weight:
                                      description: What a match counts for in a node's score.
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    podAffinityTerm:
                                      required:
                                      - topologyKey
                                      type: object
                                      description: The pods and the place.
                                      properties:
                                        topologyKey:
                                          description: The node label whose value says which nodes count
                                            as the same place.
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                          type: string
                                        labelSelector:
                                          type: object
                                          description: The pods that the term is about.
                                          properties:
                                            matchLabels:
                                              maxProperties: 100
                                              type: object
                                              description: Labels that must all be present with these
                                                values.
                                              additionalProperties:
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                type: string
                                            matchExpressions:
                                              maxItems: 100
                                              type: array
                                              description: Requirements that must all hold.
                                              items:
                                                required:
                                                - key
                                                - operator
                                                type: object
                                                properties:
                                                  key:
                                                    description: The label to look at.
                                                    maxLength: 317
                                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                    type: string
                                                  operator:
                                                    description: How the label relates to the values.
                                                    enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                    type: string
                                                  values:
                                                    maxItems: 1000
                                                    type: array
                                                    description: For In and NotIn.
                                                    items:
                                                      maxLength: 63
                                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                      type: string
                                        namespaces:
                                          maxItems: 100
                                          type: array
                                          description: Their namespaces, by name.
                                          items:
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                        namespaceSelector:
                                          type: object
                                          description: Their namespaces, by label. An empty selector means
                                            all.
                                          properties:
                                            matchLabels:
                                              maxProperties: 100
                                              type: object
                                              description: Labels that must all be present with these
                                                values.
                                              additionalProperties:
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                type: string
                                            matchExpressions:
                                              maxItems: 100
                                              type: array
                                              description: Requirements that must all hold.
                                              items:
                                                required:
                                                - key
                                                - operator
                                                type: object
                                                properties:
                                                  key:
                                                    description: The label to look at.
                                                    maxLength: 317
                                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                    type: string
                                                  operator:
                                                    description: How the label relates to the values.
                                                    enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                    type: string
                                                  values:
                                                    maxItems: 1000
                                                    type: array
                                                    description: For In and NotIn.
                                                    items:
                                                      maxLength: 63
                                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                      type: string
                                        matchLabelKeys:
                                          maxItems: 100
                                          type: array
                                          description: Labels on which those pods must agree with this
                                            one.
                                          items:
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                        mismatchLabelKeys:
                                          maxItems: 100
                                          type: array
                                          description: Labels on which those pods must differ from this
                                            one.
                                          items:
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                          podAntiAffinity:
                            type: object
                            description: Pods to keep away from.
                            properties:
                              requiredDuringSchedulingIgnoredDuringExecution:
                                maxItems: 20
                                type: array
                                description: Terms that must all be met.
                                items:
                                  required:
                                  - topologyKey
                                  type: object
                                  properties:
                                    topologyKey:
                                      description: The node label whose value says which nodes count as
                                        the same place.
                                      maxLength: 317
                                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      type: string
                                    labelSelector:
                                      type: object
                                      description: The pods that the term is about.
                                      properties:
                                        matchLabels:
                                          maxProperties: 100
                                          type: object
                                          description: Labels that must all be present with these values.
                                          additionalProperties:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                        matchExpressions:
                                          maxItems: 100
                                          type: array
                                          description: Requirements that must all hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The label to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                    namespaces:
                                      maxItems: 100
                                      type: array
                                      description: Their namespaces, by name.
                                      items:
                                        maxLength: 253
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                        type: string
                                    namespaceSelector:
                                      type: object
                                      description: Their namespaces, by label. An empty selector means
                                        all.
                                      properties:
                                        matchLabels:
                                          maxProperties: 100
                                          type: object
                                          description: Labels that must all be present with these values.
                                          additionalProperties:
                                            maxLength: 63
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                        matchExpressions:
                                          maxItems: 100
                                          type: array
                                          description: Requirements that must all hold.
                                          items:
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            properties:
                                              key:
                                                description: The label to look at.
                                                maxLength: 317
                                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: How the label relates to the values.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                maxItems: 1000
                                                type: array
                                                description: For In and NotIn.
                                                items:
                                                  maxLength: 63
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                    matchLabelKeys:
                                      maxItems: 100
                                      type: array
                                      description: Labels on which those pods must agree with this one.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                    mismatchLabelKeys:
                                      maxItems: 100
                                      type: array
                                      description: Labels on which those pods must differ from this one.
                                      items:
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                              preferredDuringSchedulingIgnoredDuringExecution:
                                maxItems: 20
                                type: array
                                description: Terms that the scheduler tries to meet.
                                items:
                                  required:
                                  - weight
                                  - podAffinityTerm
                                  type: object
                                  properties:
                                    weight:
                                      description: What a match counts for in a node's score.
                                      maximum: 100
                                      minimum: 1
                                      type: integer
                                    podAffinityTerm:
                                      required:
                                      - topologyKey
                                      type: object
                                      description: The pods and the place.
                                      properties:
                                        topologyKey:
                                          description: The node label whose value says which nodes count
                                            as the same place.
                                          maxLength: 317
                                          pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                          type: string
                                        labelSelector:
                                          type: object
                                          description: The pods that the term is about.
                                          properties:
                                            matchLabels:
                                              maxProperties: 100
                                              type: object
                                              description: Labels that must all be present with these
                                                values.
                                              additionalProperties:
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                type: string
                                            matchExpressions:
                                              maxItems: 100
                                              type: array
                                              description: Requirements that must all hold.
                                              items:
                                                required:
                                                - key
                                                - operator
                                                type: object
                                                properties:
                                                  key:
                                                    description: The label to look at.
                                                    maxLength: 317
                                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                    type: string
                                                  operator:
                                                    description: How the label relates to the values.
                                                    enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                    type: string
                                                  values:
                                                    maxItems: 1000
                                                    type: array
                                                    description: For In and NotIn.
                                                    items:
                                                      maxLength: 63
                                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                      type: string
                                        namespaces:
                                          maxItems: 100
                                          type: array
                                          description: Their namespaces, by name.
                                          items:
                                            maxLength: 253
                                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                            type: string
                                        namespaceSelector:
                                          type: object
                                          description: Their namespaces, by label. An empty selector means
                                            all.
                                          properties:
                                            matchLabels:
                                              maxProperties: 100
                                              type: object
                                              description: Labels that must all be present with these
                                                values.
                                              additionalProperties:
                                                maxLength: 63
                                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                type: string
                                            matchExpressions:
                                              maxItems: 100
                                              type: array
                                              description: Requirements that must all hold.
                                              items:
                                                required:
                                                - key
                                                - operator
                                                type: object
                                                properties:
                                                  key:
                                                    description: The label to look at.
                                                    maxLength: 317
                                                    pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                    type: string
                                                  operator:
                                                    description: How the label relates to the values.
                                                    enum:
                                                    - In
                                                    - NotIn
                                                    - Exists
                                                    - DoesNotExist
                                                    type: string
                                                  values:
                                                    maxItems: 1000
                                                    type: array
                                                    description: For In and NotIn.
                                                    items:
                                                      maxLength: 63
                                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                      type: string
                                        matchLabelKeys:
                                          maxItems: 100
                                          type: array
                                          description: Labels on which those pods must agree with this
                                            one.
                                          items:
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                                        mismatchLabelKeys:
                                          maxItems: 100
                                          type: array
                                          description: Labels on which those pods must differ from this
                                            one.
                                          items:
                                            maxLength: 317
                                            pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                            type: string
                      topologySpreadConstraints:
                        maxItems: 20
                        type: array
                        description: How to spread the buffer pods, as in a Pod. A constraint with no
                          labelSelector counts the config's buffer pods. Surplus pods are removed from
                          the fullest zone or host first.
                        items:
                          required:
                          - maxSkew
                          - topologyKey
                          - whenUnsatisfiable
                          type: object
                          properties:
                            maxSkew:
                              description: How many more pods one domain may have than another.
                              minimum: 1
                              type: integer
                            topologyKey:
                              description: The node label whose values are the domains.
                              maxLength: 317
                              pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                              type: string
                            whenUnsatisfiable:
                              description: Whether the constraint is a rule or a preference.
                              enum:
                              - DoNotSchedule
                              - ScheduleAnyway
                              type: string
                            labelSelector:
                              type: object
                              description: The pods to count. Left out, this config's buffer pods.
                              properties:
                                matchLabels:
                                  maxProperties: 100
                                  type: object
                                  description: Labels that must all be present with these values.
                                  additionalProperties:
                                    maxLength: 63
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                matchExpressions:
                                  maxItems: 100
                                  type: array
                                  description: Requirements that must all hold.
                                  items:
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    properties:
                                      key:
                                        description: The label to look at.
                                        maxLength: 317
                                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                        type: string
                                      operator:
                                        description: How the label relates to the values.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        maxItems: 1000
                                        type: array
                                        description: For In and NotIn.
                                        items:
                                          maxLength: 63
                                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                          type: string
                            minDomains:
                              minimum: 1
                              type: integer
                              description: With fewer domains than this, the missing ones count as empty.
                            nodeAffinityPolicy:
                              enum:
                              - Honor
                              - Ignore
                              type: string
                              description: Whether only nodes that match the pod's selector and affinity
                                count.
                            nodeTaintsPolicy:
                              enum:
                              - Honor
                              - Ignore
                              type: string
                              description: Whether only nodes whose taints the pod tolerates count.
                            matchLabelKeys:
                              maxItems: 100
                              type: array
                              description: Labels on which the counted pods must agree with this one.
                              items:
                                maxLength: 317
                                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                  nodeAnchor:
                    type: object
                    description: Settings for anchors alone.
                    properties:
                      resources:
                        type: object
                        description: Anchors request zero, or a LimitRange's minimum. Set this only for
                          an admission policy that asks for more. An anchor that fills its node replaces
                          the amounts that it measures.
                        properties:
                          requests:
                            description: 'What one pod reserves, such as cpu: 500m and memory: 1Gi.'
                            maxProperties: 100
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                          limits:
                            description: The limits of one pod. A limit with no request is also the request.
                              A GPU request gets its limit by itself, and so does any request where a
                              quota or a LimitRange demands one.
                            maxProperties: 100
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                      priorityClassName:
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        type: string
                        description: Replaces the top-level class.
                      nodeSelector:
                        maxProperties: 100
                        type: object
                        description: Replaces the top-level selector.
                        additionalProperties:
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          type: string
                      tolerations:
                        maxItems: 100
                        type: array
                        description: Replaces the top-level tolerations.
                        items:
                          type: object
                          x-kubernetes-validations:
                          - message: operator Exists takes no value, and operator Equal needs a key
                            rule: 'has(self.operator) && self.operator == ''Exists'' ? !has(self.value)
                              || size(self.value) == 0 : has(self.key) && size(self.key) > 0'
                          properties:
                            key:
                              maxLength: 317
                              pattern: ^(([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                              description: The taint's key. Leave it out, with operator Exists, to tolerate
                                every taint.
                            operator:
                              enum:
                              - Equal
                              - Exists
                              type: string
                              description: Equal (the default) compares the value; Exists accepts any.
                            value:
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                              description: The taint's value.
                            effect:
                              enum:
                              - ''
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                              description: The taint's effect. Leave it out to match all effects.
                            tolerationSeconds:
                              type: integer
                              description: How long to stay on a node after a NoExecute taint appears.
                  prePull:
                    type: object
                    description: 'Images to pull onto each node on which a placeholder runs. Changing
                      them replaces no placeholder.


                      On a node that does not list them all, the operator creates a pull pod with a container
                      for each image. Each container mounts a volume at a subPathExpr that cannot be expanded,
                      so the kubelet pulls the image and then stops with CreateContainerConfigError. The
                      image''s code never runs. The pod has the anchors'' PriorityClass, is pinned to
                      its node, causes no scale-up and counts towards no cap. It is not created if admission
                      would change its owner or affinity, raise its priority to that of real pods, or
                      let an image run.


                      A pull pod is deleted early when its node has no placeholder left, when a waiting
                      pod needs its room or a placeholder its quota, and when the config stops being active.
                      It restarts Karpenter''s consolidateAfter on its node, and one with requests restarts
                      Cluster Autoscaler''s unneeded time. On such nodes the pauses between pull pods
                      double without end, so that the node can still be removed.


                      A node counts as cold again when an image leaves its list or it comes under disk
                      pressure, and the operator pulls again once it has no pressure. A kubelet lists
                      only its 50 largest images. For others, the operator asks again after 2 minutes,
                      and doubles that up to 30. Under the capacityBuffer backend, the nodes are those
                      on which bufferop''s model puts the virtual pods.'
                    properties:
                      images:
                        description: The images to pull. A tag that a node already has is not pulled again,
                          so name versions or digests. At most 20 images are pulled in all, and only those
                          that --allowed-images allows.
                        maxItems: 20
                        type: array
                        items:
                          maxLength: 512
                          pattern: ^[!-~]+$
                          type: string
                      fromWorkload:
                        default: false
                        description: Whether to pull the images of bufferPods.workload's template too,
                          init containers included, and follow its changes. If the workload is in the
                          config's namespace, its pull Secrets are used too.
                        type: boolean
                      maxConcurrent:
                        default: 5
                        description: The most nodes that pull at the same time for this config. The kubelet
                          finishes a pull whose pod was deleted, so that node keeps its place for up to
                          5 minutes.
                        maximum: 50
                        minimum: 1
                        type: integer
                      resources:
                        type: object
                        description: The resources of each container of a pull pod, which otherwise requests
                          zero or a LimitRange's minimum. Set this only for an admission policy that asks
                          for more.
                        properties:
                          requests:
                            description: Requests for cpu, memory or ephemeral-storage.
                            maxProperties: 3
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                          limits:
                            description: A limit with no request is the request.
                            maxProperties: 3
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
              control:
                type: object
                description: Cooldowns and switches.
                properties:
                  reconcileInterval:
                    default: 30
                    description: Seconds between checks when nothing happens, and between writes of statistics
                      alone. It is only a safety net, because events drive the operator's work.
                    maximum: 2147483647
                    minimum: 10
                    type: integer
                  scaleUpCooldown:
                    default: 300
                    description: Seconds from one rise of a group's target to the next. The first fill
                      counts as a rise. Replacements never wait, and neither do the rises of adaptive
                      buffer pods.
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  scaleDownCooldown:
                    default: 600
                    description: 'Seconds from any change of a group''s target to a fall. While a fall
                      waits, the pods that have a node stay, but none is created above the wanted size
                      and unscheduled ones are deleted. A computed size falls only to the highest value
                      that was wanted during this time, and can fall up to a tenth of the cooldown late.


                      Cooldowns apply to edits too, so set one to 0 along with an edit that must take
                      effect now. They never delay the first fill, a replacement, `suspend`, a lowered
                      cap, a share of the operator''s caps that comes free, a window that opens or closes,
                      or switching anchors off. They are kept in the status, so they survive restarts,
                      and a jump of the clock does not change them.'
                    maximum: 2147483647
                    minimum: 0
                    type: integer
                  enableNodeAnchor:
                    default: true
                    description: Set this to false to remove every anchor immediately.
                    type: boolean
                  yieldToNonPreempting:
                    default: true
                    description: 'Whether to delete placeholders for a Pending pod that outranks them
                      but has preemptionPolicy Never. The operator deletes the fewest on one node that
                      let the pod fit, and replaces them when the pod is bound, or within 60 s.


                      Nothing is deleted for a pod that would not fit anyway. The operator does not look
                      at pod affinity, spread constraints or volumes here, so it can be wrong. It therefore
                      gives each pod room only once, and tries one pod of a controller first. If that
                      pod does not use the room, the others get none for 10 minutes.'
                    type: boolean
                default: {}
              schedules:
                description: Windows of time in which other sizes apply, whether larger or smaller. Where
                  windows overlap, the largest size wins. An operator that starts inside a window applies
                  it.
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
                items:
                  required:
                  - name
                  - start
                  - duration
                  type: object
                  properties:
                    name:
                      description: The name of the window in the status.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    start:
                      description: 'When the window opens, as five cron fields: minute, hour, day, month
                        and weekday. For a window that opens once, give a local date and time, such as
                        2027-01-01T19:45.


                        A start that daylight saving skips happens when the clocks change, and one that
                        it repeats happens once. A start whose hour is * follows the clock. As in cron,
                        a start that sets both day fields takes either: `45 19 1 1 5` opens on 1 January
                        and on every Friday of that month.'
                      maxLength: 256
                      type: string
                      x-kubernetes-validations:
                      - message: write a date that exists and a time, as in 2027-01-01T19:45, with any
                          zone in timeZone
                        rule: '!self.matches(''^[0-9]{4}-[0-9]+-'') || self.matches(''^2[0-9]{3}-[0-9]{2}-[0-9]{2}[T
                          ]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9])?$'') && timestamp(self.substring(0,
                          10) + ''T00:00:00Z'').getFullYear() >= 2000'
                    duration:
                      description: How long the window stays open, such as 45m, 1h30m or 2d, up to 366d.
                        It is elapsed time, and not clock time.
                      maxLength: 32
                      pattern: ^(([0-9]{1,8}(?:\.[0-9]{1,9})?)(ms|s|m|h|d))+$
                      type: string
                    timeZone:
                      maxLength: 64
                      type: string
                      description: The time zone of `start`, such as Europe/Berlin. The default is UTC.
                    refill:
                      type: boolean
                      description: 'Set this to false to make the room good for one use, so that each
                        new pod uses up its share. The default is true.


                        A pod counts if it was created since the window opened and belongs to bufferPods.workload.
                        With no workload, it must match podSelector and land on a node in scope. It counts
                        whether it preempted a placeholder or found free room, and under `per` in the
                        domain where it lands. Pods count by their requests, rounded up, so three pods
                        of 1 core use up two buffer pods of 2 cores, but a replica of the workload uses
                        up one at most. A spare node is used up by the first such pod on it or, in a window
                        with no buffer pods, by pods that add up to a node elsewhere.


                        While a pod that fits some node in scope is Pending, the placeholders that it
                        could take stay. A placeholder that is lost in any other way is replaced. The
                        size never falls below what the config would keep without the window, and no cooldown
                        applies. The room is given up when the window closes, even if the config is invalid
                        then. Each opening starts afresh. A new leader goes on from the count in the status,
                        and misses pods that came and went while there was no leader.'
                    bufferPods:
                      type: object
                      description: Sizes for the buffer pods while the window is open.
                      properties:
                        number:
                          maximum: 10000
                          minimum: 0
                          type: integer
                          description: Replaces bufferPods.number.
                        max:
                          maximum: 10000
                          minimum: 0
                          type: integer
                          description: Replaces bufferPods.max. To have no pods under a computed strategy,
                            set both this and `number` to 0.
                    nodeBuffer:
                      type: object
                      description: Counts of spare nodes while the window is open. They need spec.nodeBuffer.
                      properties:
                        count:
                          required:
                          - type
                          - value
                          type: object
                          x-kubernetes-validations:
                          - message: a percentage must be at most 100
                            rule: self.type != 'percentage' || self.value <= 100
                          description: Replaces nodeBuffer.count.
                          properties:
                            type:
                              description: With `absolute`, `value` is a number of nodes. With `percentage`,
                                it is a percentage of the busy nodes in scope, rounded up.
                              enum:
                              - absolute
                              - percentage
                              type: string
                            value:
                              description: 0 to 1000 nodes, or 0 to 100 percent.
                              maximum: 1000
                              minimum: 0
                              type: integer
                        nodePools:
                          description: Counts for single pools.
                          maxItems: 100
                          type: array
                          x-kubernetes-list-map-keys:
                          - name
                          x-kubernetes-list-type: map
                          items:
                            required:
                            - name
                            - count
                            type: object
                            properties:
                              name:
                                description: A pool of nodeBuffer.nodePools.
                                maxLength: 63
                                pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              count:
                                required:
                                - type
                                - value
                                type: object
                                x-kubernetes-validations:
                                - message: a percentage must be at most 100
                                  rule: self.type != 'percentage' || self.value <= 100
                                description: Replaces that pool's `count`.
                                properties:
                                  type:
                                    description: With `absolute`, `value` is a number of nodes. With `percentage`,
                                      it is a percentage of the busy nodes in scope, rounded up.
                                    enum:
                                    - absolute
                                    - percentage
                                    type: string
                                  value:
                                    description: 0 to 1000 nodes, or 0 to 100 percent.
                                    maximum: 1000
                                    minimum: 0
                                    type: integer
              pricing:
                required:
                - perHour
                type: object
                x-kubernetes-validations:
                - message: a budget needs prices; set pricing.perHour
                  rule: '!has(self.monthlyBudget) || size(self.perHour) > 0'
                description: Prices, for the cost in status and metrics, and a budget. Without a budget
                  they decide nothing.
                properties:
                  currency:
                    maxLength: 63
                    pattern: ^[^\x00-\x20\x7f-\xa0]+$
                    type: string
                    description: "Shown beside the cost, such as USD or \u20AC."
                  perHour:
                    description: The price of an hour of one core, one GiB of memory or storage, or one
                      unit of any other resource. A spare node costs its allocatable.
                    maxProperties: 100
                    type: object
                    additionalProperties:
                      maximum: 1000000000
                      minimum: 0
                      type: number
                  monthlyBudget:
                    maximum: 1000000000000000
                    minimum: 0
                    type: number
                    description: 'The most that the buffer may add to the bill in any 30 days. What counts
                      is the allocatable of the nodes that would not be there without it, at the prices
                      in perHour. Room on nodes that are needed anyway is free.


                      An adaptive buffer paces itself: it holds only the pods that save most starts for
                      their cost, even if it then misses its goal. Every other size is held in full for
                      as long as the budget lasts. When too little is left to pay for 20 more minutes,
                      every placeholder is removed, until earlier days have dropped out of the 30 or the
                      budget is raised.


                      What was spent is kept in the status, so it survives a failover, an edit and `suspend`,
                      but not deleting the config. Nothing enforces the budget while no operator runs.'
              observeOnly:
                type: boolean
                description: Set this to true to try a config out. It then has no pod and no CapacityBuffer,
                  and takes no share of the operator's caps, but it learns and sizes as if it were live.
                  status.observed gives the share of starts that would have been instant, beside the real
                  share, and the cost. wouldHold in status.groups gives the sizes. Setting it to false
                  keeps what was learned.
              suspend:
                default: false
                description: Set this to true to remove every placeholder immediately, even of an invalid
                  config. When you resume the config, it fills with no cooldown.
                type: boolean
          status:
            type: object
            description: The buffer as the operator last saw it.
            properties:
              observedGeneration:
                type: integer
                description: The generation of the spec that this describes.
              replicas:
                type: integer
                description: Buffer pods that exist and are not terminating.
              selector:
                type: string
                description: A label selector for the buffer pods.
              lastScaleTime:
                format: date-time
                type: string
                description: When any group's target last changed.
              lastScaleDirection:
                type: string
                description: up or down.
              summary:
                required:
                - bufferPods
                - anchors
                type: object
                description: The columns of kubectl get.
                properties:
                  bufferPods:
                    description: Ready and target buffer pods, as in 2/3.
                    type: string
                  anchors:
                    description: Ready and target anchors, as in 2/3.
                    type: string
              conditions:
                description: How the buffer is doing, and why.
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                items:
                  required:
                  - type
                  - status
                  type: object
                  properties:
                    type:
                      description: Valid, Ready, Effective, CoolingDown, Limited, ImagesPulled or Degraded,
                        and Stalled while Valid is False.
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: Why, in one word that scripts can rely on.
                      type: string
                    message:
                      description: Why, and what to do, for people.
                      type: string
                    lastTransitionTime:
                      format: date-time
                      type: string
                      description: When `status` last changed.
                    observedGeneration:
                      type: integer
                      description: The generation of the spec that this describes.
              groups:
                description: 'Placeholders that are sized together: the buffer pods, and the anchors of
                  each pool.'
                maxItems: 200
                type: array
                items:
                  required:
                  - type
                  - wanted
                  - target
                  - current
                  - ready
                  - explanation
                  type: object
                  properties:
                    type:
                      description: The kind of placeholder.
                      enum:
                      - buffer-pod
                      - node-anchor
                      type: string
                    anchor:
                      enum:
                      - spare
                      - hold
                      type: string
                      description: The kind of anchor.
                    pool:
                      type: string
                      description: The entry of nodePools that the anchors are for.
                    domain:
                      type: string
                      description: Under `per`, the zone or other domain that the group is in. For hold
                        anchors, the taken node that they hold, or the kind of expired node that they
                        replace.
                    shape:
                      type: integer
                      description: The number of a shape that adaptive has learned, as in adaptive.shapes.
                        Shape 1 has none.
                    capacityBuffer:
                      type: string
                      description: The CapacityBuffer that holds its room, if one does. The counts are
                        then of virtual pods.
                    wanted:
                      description: The size that the rules ask for now.
                      minimum: 0
                      type: integer
                    target:
                      description: The size that the cooldowns allow. Places above `wanted` are not refilled.
                      minimum: 0
                      type: integer
                    current:
                      description: Pods that exist and are not terminating, Pending ones included.
                      type: integer
                    ready:
                      description: Pods that run on a usable node.
                      type: integer
                    outdated:
                      type: integer
                      description: Pods of an earlier template, still to be replaced.
                    lastRiseTime:
                      format: date-time
                      type: string
                      description: When `target` last rose.
                    lastFallTime:
                      format: date-time
                      type: string
                      description: When `target` last fell.
                    peaks:
                      maxItems: 11
                      type: array
                      description: Sizes wanted within the last scaleDownCooldown, below which `target`
                        does not fall yet.
                      items:
                        required:
                        - size
                        - until
                        type: object
                        properties:
                          size:
                            description: A size above the one wanted now.
                            minimum: 0
                            type: integer
                          until:
                            description: When it stopped being wanted.
                            format: date-time
                            type: string
                    windows:
                      maxItems: 100
                      type: array
                      description: The open schedule windows that set a size for this group.
                      items:
                        type: string
                    used:
                      type: integer
                      description: How many of an open window's placeholders real pods have used up, if
                        it does not refill.
                    wouldHold:
                      type: integer
                      description: Under observeOnly, the target that it would have if the config were
                        live.
                    explanation:
                      description: The arithmetic behind `wanted`.
                      type: string
              nodeSets:
                maxItems: 200
                type: array
                description: What is remembered of each group's nodes, for `per`, `fill` and Karpenter.
                items:
                  required:
                  - type
                  - selectorHash
                  type: object
                  properties:
                    type:
                      description: As in `groups`.
                      enum:
                      - buffer-pod
                      - node-anchor
                      type: string
                    pool:
                      type: string
                      description: As in `groups`.
                    domain:
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                      description: As in `groups`.
                    selectorHash:
                      description: A hash of the fields that choose the nodes. An entry is dropped when
                        those are edited.
                      type: string
                    emptySince:
                      format: date-time
                      type: string
                      description: When the domain lost its last node. It is forgotten a day later.
                    fill:
                      required:
                      - requests
                      - largestNode
                      type: object
                      description: What has been measured for `fill`.
                      properties:
                        requests:
                          description: What a spare anchor requests to fill its node.
                          maxProperties: 100
                          type: object
                          additionalProperties:
                            maxItems: 0
                            maxLength: 64
                            maxProperties: 0
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-preserve-unknown-fields: true
                        largestNode:
                          description: The allocatable of the size of node that is filled. Larger ones
                            count as this large.
                          maxProperties: 100
                          type: object
                          additionalProperties:
                            maxItems: 0
                            maxLength: 64
                            maxProperties: 0
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-preserve-unknown-fields: true
                        provisional:
                          type: boolean
                          description: True until a busy node has been seen, which then sets largestNode.
                        roomierSince:
                          format: date-time
                          type: string
                          description: Since when nodes have had more room than `requests`. Their DaemonSet
                            pods may yet come.
                        smallerSince:
                          format: date-time
                          type: string
                          description: Since when every busy node has been smaller than largestNode.
                        causedNodes:
                          maxItems: 100
                          type: array
                          description: Larger nodes that came for a spare anchor. They are no reason to
                            request more.
                          items:
                            type: string
                    spareNodes:
                      maxItems: 100
                      type: array
                      description: The spare nodes that Karpenter would repack if a real pod took them.
                      items:
                        type: string
                    takenNodes:
                      maxItems: 100
                      type: array
                      description: The nodes that are held so that Karpenter does not repack them, with
                        the oldest first.
                      items:
                        required:
                        - name
                        - requests
                        - loadBefore
                        type: object
                        properties:
                          name:
                            description: A node that was spare until real pods took a part of it.
                            type: string
                          requests:
                            description: The rest of it, which a hold anchor requests.
                            maxProperties: 100
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                          loadBefore:
                            description: What real pods requested on the other nodes then. The hold ends
                              when the load is as low.
                            maxProperties: 100
                            type: object
                            additionalProperties:
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minimum: 0
                              pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                              x-kubernetes-preserve-unknown-fields: true
                    expiring:
                      maxItems: 100
                      type: array
                      description: For hold anchors, the kinds of node of which one is about to expire,
                        or has expired.
                      items:
                        required:
                        - labels
                        - nodes
                        - missing
                        type: object
                        properties:
                          labels:
                            description: Their NodePool, zone, instance type and capacity type.
                            maxProperties: 100
                            type: object
                            additionalProperties:
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                          nodes:
                            description: How many such nodes were held.
                            minimum: 0
                            type: integer
                          missing:
                            description: How many of those have no successor yet.
                            minimum: 0
                            type: integer
                          missingSince:
                            format: date-time
                            type: string
                            description: When the first went. They are given up a day later.
              usedRoom:
                maxItems: 200
                type: array
                description: What pods have used up of each group, in the windows that do not refill.
                items:
                  required:
                  - window
                  - since
                  - type
                  - requests
                  - countedUntil
                  type: object
                  properties:
                    window:
                      description: An open window that does not refill.
                      type: string
                    since:
                      description: Pods that were created from this time on have used its room.
                      format: date-time
                      type: string
                    type:
                      description: As in `groups`.
                      enum:
                      - buffer-pod
                      - node-anchor
                      type: string
                    pool:
                      type: string
                      description: As in `groups`.
                    domain:
                      type: string
                      description: As in `groups`.
                    requests:
                      description: What all those pods request together.
                      maxProperties: 100
                      type: object
                      additionalProperties:
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minimum: 0
                        pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-preserve-unknown-fields: true
                    nodes:
                      minimum: 0
                      type: integer
                      description: The spare nodes that they took.
                    countedUntil:
                      description: When the youngest of them was created. A new leader goes on from there.
                      format: date-time
                      type: string
              statistics:
                type: object
                description: The nodes that this config's placeholders may run on.
                properties:
                  nodes:
                    required:
                    - total
                    - busy
                    - spare
                    type: object
                    description: Nodes.
                    properties:
                      total:
                        description: Nodes in scope, whatever their health.
                        type: integer
                      busy:
                        description: Those with a workload pod.
                        type: integer
                      spare:
                        description: Usable ones with no workload pod and no buffer pod, kept by this
                          config's anchors.
                        type: integer
                  cpu:
                    required:
                    - total
                    - available
                    - reserved
                    type: object
                    description: CPU, as quantities.
                    properties:
                      total:
                        description: What the usable nodes in scope can allocate.
                        type: string
                      available:
                        description: That, less the requests of every pod on them but placeholders.
                        type: string
                      reserved:
                        description: What this config's running placeholders request.
                        type: string
                  memory:
                    required:
                    - total
                    - available
                    - reserved
                    type: object
                    description: Memory, as quantities.
                    properties:
                      total:
                        description: What the usable nodes in scope can allocate.
                        type: string
                      available:
                        description: That, less the requests of every pod on them but placeholders.
                        type: string
                      reserved:
                        description: What this config's running placeholders request.
                        type: string
                  roomForPods:
                    type: integer
                    description: How many more pods could start at once now, with the placeholders' room
                      counted as free. With bufferPods.workload it counts that workload's pods under all
                      their constraints, is the least that the scheduler's choices can give, and is absent
                      if a constraint is not modelled. Otherwise it counts pods of the buffer pods' shape
                      and scope. It is counted once in each reconcileInterval, and within 5 s of a burst
                      that takes a placeholder or 2% of the room.
                  cost:
                    required:
                    - perMonth
                    type: object
                    description: What the buffer costs as it stands, if spec.pricing is set.
                    properties:
                      perMonth:
                        description: The price of the room that is held, for a month of 730 hours. It
                          covers the running buffer pods' requests and the spare nodes' allocatable.
                        type: number
                      nodesPerMonth:
                        type: number
                        description: 'An estimate of what the buffer adds to the bill in 730 hours: the
                          allocatable of the nodes that exist only for its placeholders. It is another
                          view of the cost in perMonth, so do not add the two.


                          A node counts if it has no workload pod. It also counts if, without placeholders,
                          it is at most half requested and its pods all have controllers and fit on fuller
                          nodes. Karpenter''s nodes have no such threshold. Configs share a node by what
                          their placeholders take of it. The estimate is too high where a pool''s minimum
                          or a disruption budget would keep the node anyway, or where a CapacityBuffer
                          shares a node with another config. It can be too low in a large cluster, where
                          it looks for room only on the config''s own nodes and 200 others.'
                      currency:
                        type: string
                        description: As in spec.pricing.
              adaptive:
                type: object
                description: How the `adaptive` strategy is doing.
                properties:
                  learning:
                    type: boolean
                    description: True until it has seen a day, and enough starts to judge its goal by.
                  achievedPercent:
                    type: number
                    description: The share of pods that started at once. A start counts half as much after
                      each week.
                  starts:
                    type: integer
                    description: How many starts it has seen.
                  nodeReadySeconds:
                    type: integer
                    description: How long a new node takes to come, once it has seen one. Each shape goes
                      by the nodes of its own pool, and this is the slowest.
                  shapes:
                    maxItems: 60
                    type: array
                    description: The shapes that it has learned, if the spec gives none. Each has a group.
                      The first of a domain is that of the most pods, and is the one that bufferPods.number
                      is for.
                    items:
                      required:
                      - requests
                      type: object
                      properties:
                        domain:
                          type: string
                          description: As in `groups`.
                        shape:
                          maximum: 1000000000
                          minimum: 2
                          type: integer
                          description: Its number, as in `groups` and in its pods' label. That never changes.
                            Shape 1 has none.
                        requests:
                          description: What one buffer pod requests, before a RuntimeClass adds its overhead.
                          maxProperties: 100
                          type: object
                          additionalProperties:
                            maxItems: 0
                            maxLength: 64
                            maxProperties: 0
                            minimum: 0
                            pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-preserve-unknown-fields: true
                        nodeSelector:
                          type: object
                          description: That of the pods that it stands for. The config's own selector
                            applies as well.
                          additionalProperties:
                            type: string
                        nodeAffinity:
                          maxItems: 100
                          type: array
                          description: The term of those pods' required node affinity that their nodes
                            met.
                          items:
                            required:
                            - key
                            - operator
                            type: object
                            properties:
                              key:
                                description: A node label.
                                type: string
                              operator:
                                description: As in a Pod's node affinity.
                                type: string
                              values:
                                maxItems: 1000
                                type: array
                                description: As in a Pod's node affinity.
                                items:
                                  type: string
                        tolerations:
                          maxItems: 100
                          type: array
                          description: For the taints of the nodes that those pods ran on, and for no
                            others.
                          items:
                            required:
                            - key
                            - operator
                            - effect
                            type: object
                            properties:
                              key:
                                description: The taint's key.
                                minLength: 1
                                type: string
                              operator:
                                description: Equal or Exists.
                                type: string
                              value:
                                type: string
                                description: The taint's value.
                              effect:
                                description: The taint's effect.
                                type: string
                        runtimeClassName:
                          type: string
                          description: That of those pods.
                  learnPlacement:
                    type: boolean
                    description: What bufferPods.adaptive.learnPlacement is taken to be while the spec
                      leaves it out.
                  betterShape:
                    maxProperties: 100
                    type: object
                    description: The shape that it would learn, if that is far from the one that the spec
                      gives.
                    additionalProperties:
                      maxItems: 0
                      maxLength: 64
                      maxProperties: 0
                      minimum: 0
                      pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-preserve-unknown-fields: true
                  history:
                    description: What it has learned. Only the operator reads this.
                    type: string
                  domains:
                    maxItems: 20
                    type: array
                    description: Under `per`, these stand in for `history`.
                    items:
                      required:
                      - domain
                      - history
                      type: object
                      properties:
                        domain:
                          description: As in `groups`.
                          type: string
                        history:
                          description: What it has learned there. Only the operator reads this.
                          type: string
              observed:
                required:
                - since
                type: object
                description: Under observeOnly, what the config would have done if it were live.
                properties:
                  since:
                    description: When these figures began. They begin anew after any edit but one of observeOnly,
                      `suspend` or monthlyBudget. Once they span a month, older days count less and less.
                    format: date-time
                    type: string
                  starts:
                    description: How many starts of workload pods they cover.
                    maximum: 9007199254740992
                    minimum: 0
                    type: integer
                  instantPercent:
                    maximum: 100
                    minimum: 0
                    type: number
                    description: An estimate of the share of those that would have been instant.
                  actualInstantPercent:
                    maximum: 100
                    minimum: 0
                    type: number
                    description: The share that was.
                  nodesPerMonth:
                    maximum: 1.0e+40
                    minimum: 0
                    type: number
                    description: An estimate of what the buffer would have added to the bill, as a mean
                      for 730 hours. It takes new nodes to be like the commonest in scope, and to go after
                      10 minutes unneeded. It leaves out quotas, the operator's caps and a pool's maximum.
                      It is absent while spare nodes are wanted in a pool that has had no node to go by.
                  specHash:
                    type: string
                    description: A hash of the spec that the figures are for.
              budget:
                required:
                - spending
                type: object
                description: What has been spent of pricing.monthlyBudget.
                properties:
                  monthlyBudget:
                    maximum: 1.0e+40
                    minimum: 0
                    type: number
                    description: As in spec.pricing. It still applies while the spec is invalid.
                  spent:
                    description: An estimate of what the buffer has added to the bill today and in the
                      30 days before. Under observeOnly it includes what the buffer would have added.
                    maximum: 1.0e+40
                    minimum: 0
                    type: number
                  exhausted:
                    type: boolean
                    description: True while too little is left for any placeholder.
                  markup:
                    maximum: 1099511627776
                    minimum: 1
                    type: number
                    description: 'While an adaptive buffer saves: how many times as many starts a buffer
                      pod must save to be held as the goal alone would ask.'
                  unlimited:
                    required:
                    - since
                    type: object
                    description: What the config would do with no budget. For an adaptive buffer, that
                      is what its goal would cost.
                    properties:
                      since:
                        description: When these figures began. They begin anew after any edit but one
                          of observeOnly, `suspend` or monthlyBudget. Once they span a month, older days
                          count less and less.
                        format: date-time
                        type: string
                      starts:
                        description: How many starts of workload pods they cover.
                        maximum: 9007199254740992
                        minimum: 0
                        type: integer
                      instantPercent:
                        maximum: 100
                        minimum: 0
                        type: number
                        description: An estimate of the share of those that would have been instant.
                      actualInstantPercent:
                        maximum: 100
                        minimum: 0
                        type: number
                        description: The share that was.
                      nodesPerMonth:
                        maximum: 1.0e+40
                        minimum: 0
                        type: number
                        description: An estimate of what the buffer would have added to the bill, as a
                          mean for 730 hours. It takes new nodes to be like the commonest in scope, and
                          to go after 10 minutes unneeded. It leaves out quotas, the operator's caps and
                          a pool's maximum. It is absent while spare nodes are wanted in a pool that has
                          had no node to go by.
                      specHash:
                        type: string
                        description: A hash of the spec that the figures are for.
                  spending:
                    required:
                    - time
                    type: object
                    description: The record behind `spent`.
                    properties:
                      time:
                        description: When `days` was last brought up to date.
                        format: date-time
                        type: string
                      days:
                        description: What was spent on that day in UTC, and then on each day before it.
                        maxItems: 31
                        type: array
                        items:
                          maximum: 1.0e+40
                          minimum: 0
                          type: number
                      perMonth:
                        description: The rate of spending since then, for 730 hours.
                        maximum: 1.0e+40
                        minimum: 0
                        type: number
                  observedSpending:
                    required:
                    - time
                    type: object
                    description: Under observeOnly, what would have been spent. It is dropped when the
                      config goes live.
                    properties:
                      time:
                        description: When `days` was last brought up to date.
                        format: date-time
                        type: string
                      days:
                        description: What was spent on that day in UTC, and then on each day before it.
                        maxItems: 31
                        type: array
                        items:
                          maximum: 1.0e+40
                          minimum: 0
                          type: number
                      perMonth:
                        description: The rate of spending since then, for 730 hours.
                        maximum: 1.0e+40
                        minimum: 0
                        type: number
              prePull:
                required:
                - nodes
                - warmNodes
                - failedNodes
                type: object
                description: How far the images of placeholderPod.prePull have got.
                properties:
                  images:
                    description: The images that are pulled.
                    maxItems: 100
                    type: array
                    items:
                      type: string
                  nodes:
                    description: Nodes on which a placeholder runs.
                    minimum: 0
                    type: integer
                  warmNodes:
                    description: Those that had every image when they were last asked.
                    minimum: 0
                    type: integer
                  failedNodes:
                    description: Those on which the last attempt failed.
                    minimum: 0
                    type: integer
                  failure:
                    type: string
                    description: Why it failed on one of them.
            default:
              observedGeneration: -1
