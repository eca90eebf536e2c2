# Required: the image that you built from the Dockerfile, such as registry.example.com/tensorops:0.1.0.
image: ""
imagePullSecrets: []

# A Secret of your own, whose key `token` is a token file. By default, the chart makes one.
tokenSecret: ""

tls:
  # A Secret with tls.crt, tls.key and ca.crt. Gateways and shards then serve only TLS.
  secret: ""
  # A name in that certificate. By default, the gateways' Service: NAME.NAMESPACE.svc.
  serverName: ""

clusterDomain: cluster.local

shards:
  # Fixed at installation: it changes only by backup and restore.
  count: 3
  # Reserved for each, and its limit. The server takes 70% of it for tensors and requests.
  memory: 4Gi
  # Reserved for each. Large requests use any cores that are free.
  cpu: 1
  # Each one's volume. Fixed at installation, as is its class; "" is the cluster's default.
  storage: 10Gi
  storageClass: ""
  # More flags of tensorops-server.
  args: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

gateways:
  count: 2
  memory: 1Gi
  cpu: 1
  serviceType: ClusterIP
  args: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
