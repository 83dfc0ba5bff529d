//! ResourceSpecs for Azure networks, machines, scale sets and AKS.
