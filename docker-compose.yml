# Put POSTGRES_PASSWORD, JURYBOX_SECRET_KEY and any model API keys in .env: see docs/deployment.md.
name: jurybox

x-jurybox: &jurybox
  build: .
  init: true
  restart: unless-stopped
  env_file:
    - path: .env
      required: false
  environment:
    DATABASE_URL: postgresql://jurybox@postgres:5432/jurybox
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    REDIS_URL: redis://redis:6379/0
    JURYBOX_SECRET_KEY: ${JURYBOX_SECRET_KEY:?Set JURYBOX_SECRET_KEY in .env}
    JURYBOX_URL: ${JURYBOX_URL:-http://127.0.0.1:8000}
  volumes:
    - home:/data
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy

x-checks: &checks
  interval: 20s
  timeout: 15s
  retries: 3
  start_period: 40s

services:
  web:
    <<: *jurybox
    command: [jurybox, serve]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      <<: *checks
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request as u; u.urlopen("http://127.0.0.1:%s/healthz" % os.environ["JURYBOX_PORT"])

  worker:
    <<: *jurybox
    command: [jurybox, worker]
    stop_grace_period: 60s
    healthcheck:
      <<: *checks
      test: [CMD, jurybox, worker, --ping]

  beat:
    <<: *jurybox
    command: [jurybox, beat]
    healthcheck:
      <<: *checks
      test: [CMD, jurybox, beat, --ping]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: jurybox
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      <<: *checks
      interval: 5s
      # Over TCP, since the image's first start listens on its socket alone and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, jurybox]

  redis:
    image: redis:7
    restart: unless-stopped
    healthcheck:
      <<: *checks
      interval: 5s
      test: [CMD, redis-cli, ping]

volumes:
  home:
  database:
