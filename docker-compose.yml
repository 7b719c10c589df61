# The deployed form. Copy .env.example to .env and fill it in, then: docker compose up --build
name: agentic-orchestrator

x-password: &password ${POSTGRES_PASSWORD:?copy .env.example to .env and set it to the output of openssl rand -hex 32}
x-namespace: &namespace ${ORCHESTRATOR_TEMPORAL_NAMESPACE:-default}

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 6
  start_period: 60s

x-orchestrator: &orchestrator
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 60s
  env_file: [{ path: .env, required: false }]
  environment:
    ORCHESTRATOR_DATABASE_URL: postgresql://orchestrator:${POSTGRES_PASSWORD:-}@postgres:5432/orchestrator
    ORCHESTRATOR_TEMPORAL_ADDRESS: temporal:7233
    ORCHESTRATOR_TEMPORAL_NAMESPACE: *namespace
    ORCHESTRATOR_SECRET_KEY: ${ORCHESTRATOR_SECRET_KEY:?set it in .env to at least 32 characters, such as the output of openssl rand -hex 32}
    ORCHESTRATOR_ADMIN_TOKEN: ${ORCHESTRATOR_ADMIN_TOKEN:?set it in .env to at least 16 characters, such as the output of openssl rand -hex 32}
    ORCHESTRATOR_PUBLIC_URL: ${ORCHESTRATOR_PUBLIC_URL:-http://localhost:4000}
  depends_on:
    migrate: { condition: service_completed_successfully }
    temporal-namespace: { condition: service_completed_successfully }

x-temporal-job: &temporal-job
  image: temporalio/admin-tools:1.31.2
  entrypoint: [/bin/sh, -euc]

services:
  api:
    <<: *orchestrator
    command: [api, --host, 0.0.0.0, --port, "4000"]
    ports: ["${PUBLISH_ADDRESS:-127.0.0.1:4000}:4000"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4000/readyz')"]

  worker:
    <<: *orchestrator
    command: [worker, --health-port, "4001"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4001/readyz')"]

  migrate:
    <<: *orchestrator
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: { condition: service_healthy }

  # Holds our database and Temporal's two, so its volume is all the state there is.
  postgres:
    image: pgvector/pgvector:pg18
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: orchestrator
      POSTGRES_PASSWORD: *password
    volumes: [postgres:/var/lib/postgresql]
    healthcheck:
      <<: *health
      # Over TCP, because the image's temporary set-up server answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, orchestrator]

  # Temporal checks no credentials here, so its port is not published.
  temporal:
    image: temporalio/server:1.31.2
    restart: unless-stopped
    environment:
      DB: postgres12
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: orchestrator
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      # Temporal stores this on its first start. After that it keeps the stored number.
      NUM_HISTORY_SHARDS: ${TEMPORAL_HISTORY_SHARDS:-512}
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/tuning.yaml
    configs:
      - { source: temporal-tuning, target: /etc/temporal/tuning.yaml }
    depends_on:
      temporal-schema: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD, nc, -z, 127.0.0.1, "7233"]

  # Each step leaves alone what is already there, so this also upgrades.
  temporal-schema:
    <<: *temporal-job
    environment:
      SQL_PLUGIN: postgres12
      SQL_HOST: postgres
      SQL_PORT: "5432"
      SQL_USER: orchestrator
      SQL_PASSWORD: *password
    command:
      - |
        prepare() {
          temporal-sql-tool --db "$$1" create-database
          temporal-sql-tool --db "$$1" setup-schema -v 0.0
          temporal-sql-tool --db "$$1" update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility
    depends_on:
      postgres: { condition: service_healthy }

  temporal-namespace:
    <<: *temporal-job
    environment:
      TEMPORAL_ADDRESS: temporal:7233
      TEMPORAL_NAMESPACE: *namespace
    command:
      - |
        for attempt in $$(seq 60); do
          temporal operator namespace describe -n "$$TEMPORAL_NAMESPACE" && exit 0
          temporal operator namespace create -n "$$TEMPORAL_NAMESPACE" || sleep 2
        done
        exit 1
    depends_on:
      temporal: { condition: service_healthy }

configs:
  temporal-tuning:
    content: |
      system.enableActivityEagerExecution: [{ value: true }]
      history.transferProcessorMaxPollRPS: [{ value: 1000 }]
      matching.enableFairness: [{ value: true }]
      matching.numTaskqueueReadPartitions: [{ value: 1 }]
      matching.numTaskqueueWritePartitions: [{ value: 1 }]

volumes:
  postgres:
