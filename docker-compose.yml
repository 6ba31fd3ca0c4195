# Three nodes on one machine, with TLS, for clients on https://localhost:7400, 7401 and 7402.
#
#   docker compose up --detach --wait
#   docker compose run --rm admin cluster status
#
# The first start makes the keys, the certificates and the administrator's token, inside the volumes.

x-image: &image
  image: ${MITR_IMAGE:-mitr}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *image
  command: [serve, /node]
  restart: unless-stopped
  environment: [MITR_CALENDARS, MITR_LOG, OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL, OTEL_EXPORTER_OTLP_HEADERS]
  depends_on:
    admin: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, curl, --fail, --silent, --show-error, --cacert, /node/ca.pem, "https://localhost:7400/readyz"]
    interval: 2s
    timeout: 5s
    start_period: 60s

services:
  # Writes the nodes' folders if there are none, then runs any `mitr` command as the administrator.
  admin:
    <<: *image
    build:
      context: .
      dockerfile: cluster/Dockerfile
      args: [BUILD_IMAGE, BASE_IMAGE]
    entrypoint: [mitr-admin]
    environment:
      - MITR_URL=https://n1:7400,https://n2:7400,https://n3:7400
      - MITR_GATE_ROUNDS_MAX
    volumes: ["admin:/cluster", "n1:/cluster/n1", "n2:/cluster/n2", "n3:/cluster/n3"]

  n1:
    <<: *node
    ports: ["127.0.0.1:${MITR_N1_PORT:-7400}:7400"]
    volumes: ["n1:/node"]

  n2:
    <<: *node
    ports: ["127.0.0.1:${MITR_N2_PORT:-7401}:7400"]
    volumes: ["n2:/node"]

  n3:
    <<: *node
    ports: ["127.0.0.1:${MITR_N3_PORT:-7402}:7400"]
    volumes: ["n3:/node"]

volumes:
  admin:
  n1:
  n2:
  n3:
