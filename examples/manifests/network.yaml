# A cluster's network alone. Without a subscriptionID, AZURE_SUBSCRIPTION_ID is used.
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: AzureCluster
metadata:
  name: harbour
spec:
  subscriptionID: 00000000-0000-0000-0000-000000000001
  location: westeurope
  additionalTags:
    team: platform
  networkSpec:
    vnet:
      cidrBlocks: [10.40.0.0/16]
    subnets:
      - name: control-plane
        role: control-plane
        cidrBlocks: [10.40.0.0/24]
      - name: nodes
        role: node
        cidrBlocks: [10.40.16.0/20]
