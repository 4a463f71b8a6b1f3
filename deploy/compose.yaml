# paidup with PostgreSQL, Prometheus and Grafana. See docs/production.md.
name: paidup

services:
  # Makes the key that Prometheus scrapes with, once.
  keys:
    build: &image
      context: ..
      dockerfile: deploy/Dockerfile
    working_dir: /keys
    entrypoint: [sh, -c, "[ -s metrics.key ] || paidup keys add --role operator > metrics.key"]
    volumes: ["keys:/keys"]

  paidup:
    build: *image
    environment:
      PAIDUP_UPSTREAM: ${PAIDUP_UPSTREAM:?name the model server}
      PAIDUP_DATABASE: host=postgres user=paidup password=${POSTGRES_PASSWORD:?choose one of letters and digits}
    ports: ["127.0.0.1:8787:8787"]
    volumes: ["keys:/keys", "index:/data"]
    depends_on:
      keys: { condition: service_completed_successfully }
      postgres: { condition: service_healthy }
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: paidup
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, paidup]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/compose.yml:/etc/prometheus/prometheus.yml:ro
      - ./prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - keys:/keys:ro
      - prometheus:/prometheus
    depends_on:
      keys: { condition: service_completed_successfully }
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one}
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/paidup.json:/etc/grafana/dashboards/paidup.json:ro
    restart: unless-stopped

volumes:
  index:
  keys:
  postgres:
  prometheus:
