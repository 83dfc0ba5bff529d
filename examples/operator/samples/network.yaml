apiVersion: capz.example.com/v1alpha1
kind: ClusterNetwork
metadata:
  name: harbour
spec:
  azure:
    subscriptionID: 00000000-0000-0000-0000-000000000001
    location: westeurope
