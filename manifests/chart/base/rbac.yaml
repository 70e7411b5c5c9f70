# Copied by hack/generate from manifests/rbac.yaml. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: bufferop-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: bufferop
  namespace: bufferop-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bufferop
rules:
- apiGroups:
  - buffer.tke.cloud.tencent.com
  resources:
  - bufferconfigs
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - statefulsets
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - resourcequotas
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - ''
  resources:
  - limitranges
  verbs:
  - list
  - watch
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - list
  - watch
- apiGroups:
  - karpenter.sh
  resources:
  - nodepools
  verbs:
  - list
  - watch
- apiGroups:
  - batch
  resources:
  - cronjobs
  verbs:
  - list
  - watch
- apiGroups:
  - buffer.tke.cloud.tencent.com
  resources:
  - bufferconfigs
  verbs:
  - delete
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - patch
- apiGroups:
  - autoscaling.x-k8s.io
  resources:
  - capacitybuffers
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - podtemplates
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - ''
  resources:
  - pods
  verbs:
  - create
  - delete
  - get
- apiGroups:
  - buffer.tke.cloud.tencent.com
  resources:
  - bufferconfigs/status
  verbs:
  - patch
- apiGroups:
  - buffer.tke.cloud.tencent.com
  resources:
  - bufferconfigs/finalizers
  verbs:
  - update
- apiGroups:
  - ''
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bufferop
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: bufferop
subjects:
- kind: ServiceAccount
  name: bufferop
  namespace: bufferop-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bufferop
  namespace: bufferop-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - update
  resourceNames:
  - bufferop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bufferop
  namespace: bufferop-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: bufferop
subjects:
- kind: ServiceAccount
  name: bufferop
  namespace: bufferop-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bufferop-reader
rules:
- apiGroups:
  - ''
  resources:
  - nodes
  verbs:
  - list
  - watch
- apiGroups:
  - scheduling.k8s.io
  resources:
  - priorityclasses
  verbs:
  - list
  - watch
- apiGroups:
  - resource.k8s.io
  resources:
  - deviceclasses
  verbs:
  - list
  - watch
- apiGroups:
  - karpenter.sh
  resources:
  - nodepools
  verbs:
  - list
  - watch
- apiGroups:
  - apps
  resources:
  - deployments
  verbs:
  - list
  resourceNames:
  - bufferop
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  resourceNames:
  - bufferop
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bufferop-namespace-reader
  labels:
    rbac.authorization.k8s.io/aggregate-to-admin: 'true'
rules:
- apiGroups:
  - buffer.tke.cloud.tencent.com
  resources:
  - bufferconfigs
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - autoscaling.x-k8s.io
  resources:
  - capacitybuffers
  verbs:
  - list
  - watch
- apiGroups:
  - ''
  resources:
  - podtemplates
  verbs:
  - list
  - watch
