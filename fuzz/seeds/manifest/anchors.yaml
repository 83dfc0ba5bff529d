apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata: {name: &name demo}
spec:
  subscriptionID: 00000000-0000-0000-0000-000000000001
  location: "West Europe"
  additionalTags: {<<: {cluster: *name}, size: !!str 1}
  networkSpec: {vnet: {cidrBlocks: [10.0.0.0/8]}, subnets: [{name: all, role: cluster, cidrBlocks: [10.0.0.0/16]}]}
