# Two nodes on one PostgreSQL. docs/install.md shows how to make the three secrets, and how to deploy.
name: rehook

x-node: &node
  build: .
  init: true
  restart: unless-stopped
  # At least the longest hook timeout, plus 10 s.
  stop_grace_period: 90s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits:
    nofile: 65536
  depends_on:
    postgres:
      condition: service_healthy
  configs:
    - source: project
      target: /var/lib/rehook/rehook.toml
  environment:
    REHOOK_DATABASE: postgres://rehook:${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}@postgres/rehook?sslmode=disable
    REHOOK_SECRET_KEY: ${REHOOK_SECRET_KEY:?make one with openssl rand -base64 32}
    REHOOK_ADMIN_TOKEN: ${REHOOK_ADMIN_TOKEN:?make one with openssl rand -hex 32}
    REHOOK_INGEST_LISTEN: 0.0.0.0:4701
    REHOOK_PUBLIC_URL: ${REHOOK_PUBLIC_URL:-}
    REHOOK_EGRESS_ALLOW: ${REHOOK_EGRESS_ALLOW:-}
    REHOOK_LOG_FORMAT: json

services:
  # On loopback, as Rehook speaks plain HTTP: a proxy on the host adds TLS.
  node1:
    <<: *node
    ports: ["127.0.0.1:4700:4700", "127.0.0.1:4701:4701"]
  node2:
    <<: *node
    ports: ["127.0.0.1:4710:4700", "127.0.0.1:4711:4701"]

  postgres:
    image: postgres:17
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: rehook
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?make one with openssl rand -hex 32}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, where the temporary server of the first start does not listen.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, rehook]
      interval: 5s
      start_period: 60s

configs:
  project:
    content: |
      # The nodes hold no project: `rehook deploy` puts it in the database.

volumes:
  postgres:
