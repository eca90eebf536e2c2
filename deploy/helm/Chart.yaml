apiVersion: v2
name: tensorops
description: Tensors split by rows over shards, behind stateless gRPC gateways
version: 0.1.0
# The first release in which gRPC probes are stable.
kubeVersion: ">=1.27.0-0"
