# From the repository's root: docker compose -f deploy/compose.yaml up --detach --wait
name: tensorops

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-tensorops: &tensorops
  <<: *confined
  build: ..
  pull_policy: build

services:
  server:
    <<: *tensorops
    # A fixed name makes Compose refuse to scale it: replicas would not share their tensors.
    container_name: tensorops
    restart: unless-stopped
    stop_grace_period: 1m
    # The server takes 70% of this for tensors and requests.
    mem_limit: ${TENSOROPS_MEMORY:-4g}
    ports: ["127.0.0.1:${TENSOROPS_PORT:-50051}:50051"]
    environment:
      # For Prometheus, on the private network. It is not published.
      TENSOROPS_SERVER_METRICS_LISTEN: 0.0.0.0:9464
      TENSOROPS_TOKEN_FILE: /var/lib/tensorops-token/token
    volumes:
      - data:/var/lib/tensorops
      - token:/var/lib/tensorops-token

  bench:
    <<: *tensorops
    profiles: [bench]
    depends_on:
      server: {condition: service_healthy}
    entrypoint: [tensorops, bench]
    command: [mix, --duration, 30s, --concurrency, "4"]
    healthcheck: {disable: true}
    environment:
      TENSOROPS_ADDRESS: server:50051
      TENSOROPS_TOKEN_FILE: /var/lib/tensorops-token/token
      TENSOROPS_ALLOW_CLEAR_TEXT_TOKEN: "true"
    volumes:
      - token:/var/lib/tensorops-token:ro

  prometheus:
    <<: *confined
    profiles: [monitoring]
    image: docker.io/prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    profiles: [monitoring]
    image: docker.io/grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: [/tmp]
    environment:
      # Anyone on this machine may look, and there is no account with a default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboard.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboard.json:ro
      - grafana:/var/lib/grafana

volumes:
  data:
  token:
  prometheus:
  grafana:
