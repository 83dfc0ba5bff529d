apiVersion: v1
kind: Namespace
metadata:
  name: capz-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: capz-operator
  namespace: capz-system
  annotations:
    # The managed identity that trusts system:serviceaccount:capz-system:capz-operator.
    azure.workload.identity/client-id: 00000000-0000-0000-0000-000000000000
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capz-operator
rules:
  # The finalizer and the State are patched into the metadata.
  - apiGroups: [capz.example.com]
    resources: [clusternetworks, machines, machinepools, aksclusters]
    verbs: [get, list, watch, patch]
  - apiGroups: [capz.example.com]
    resources: [clusternetworks/status, machines/status, machinepools/status, aksclusters/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Readiness and draining.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: capz-operator
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capz-operator}
subjects:
  - {kind: ServiceAccount, name: capz-operator, namespace: capz-system}
---
# Bootstrap data and kubeconfigs. It is bound in each namespace that holds objects, never cluster-wide.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: capz-operator-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: capz-operator-election
  namespace: capz-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capz-operator-election
  namespace: capz-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: capz-operator-election}
subjects:
  - {kind: ServiceAccount, name: capz-operator, namespace: capz-system}
