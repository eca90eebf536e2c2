# What `./dev deploy-test` checks the Compose file, the Helm chart and the monitoring files with.
channels:
  - conda-forge
dependencies:
  - docker-compose=5
  - etcd=3
  - kubernetes-client=1.34
  - kubernetes-helm=4
  - kubernetes-server=1.34
  - prometheus=2
