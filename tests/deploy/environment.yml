# What `./dev deploy-test` checks the Compose, Prometheus and Grafana files with.
channels:
  - conda-forge
dependencies:
  - docker-compose=5
  - prometheus=2
