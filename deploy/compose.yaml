# A simulated site with Prometheus and Grafana: docker compose -f deploy/compose.yaml up --build

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Makes what is missing and keeps the rest. Prometheus gets a copy of the read-only token, and nothing else.
  keys:
    <<: *confined
    build: &build {context: .., target: cpu}
    network_mode: none
    healthcheck: {disable: true}
    entrypoint: [sh, -ec]
    command:
      - |
        radaredge keys /etc/radaredge/keys --sensor lobby --sensor meeting-room --sensor office
        install -m 444 /etc/radaredge/keys/read-only.token /var/lib/radaredge/
    volumes:
      - keys:/etc/radaredge/keys
      - scrape-token:/var/lib/radaredge

  radaredge:
    <<: *confined
    build: *build
    restart: unless-stopped
    stop_grace_period: 30s
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ["127.0.0.1:8060:8060"]
    volumes:
      - ./docker/site.yaml:/etc/radaredge/site.yaml:ro
      - keys:/etc/radaredge/keys:ro
      - state:/var/lib/radaredge

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    depends_on:
      keys: {condition: service_completed_successfully}
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./docker/targets.yml:/etc/prometheus/targets.yml:ro
      - scrape-token:/etc/prometheus/secrets:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Whoever reaches the port may look, and nobody can log in with the default password.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/radaredge.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  keys:
  scrape-token:
  state:
  prometheus:
  grafana:
