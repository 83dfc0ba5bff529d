# Apply this in each namespace that holds machines, pools or AKS clusters.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: capz-operator-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: capz-operator-secrets}
subjects:
  - {kind: ServiceAccount, name: capz-operator, namespace: capz-system}
