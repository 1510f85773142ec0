# One group of two nodes, with Valkey and PostgreSQL, on one machine.
name: muster

x-node: &node
  build:
    context: ../../..
    dockerfile: tools/deploy/Dockerfile
  environment:
    MUSTER_SECRET: ${MUSTER_SECRET:?set it to at least 32 random bytes}
    MUSTER_POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a new password}
  volumes:
    - ./muster.toml:/etc/muster/muster.toml:ro
  read_only: true
  tmpfs:
    - /var/lib/muster:uid=10001,gid=10001
  cap_drop: [ALL]
  networks: [default, stores]
  depends_on:
    valkey: { condition: service_healthy }
    postgres: { condition: service_healthy }
  restart: unless-stopped

services:
  # A node tells clients its shards' ports, so the two differ by address and keep their port numbers.
  first:
    <<: *node
    ports:
      - 127.0.0.1:7440:7440/tcp
      - 127.0.0.1:7440:7440/udp
      - 127.0.0.1:7441:7441/udp
  second:
    <<: *node
    ports:
      - 127.0.0.2:7440:7440/tcp
      - 127.0.0.2:7440:7440/udp
      - 127.0.0.2:7441:7441/udp

  valkey:
    image: valkey/valkey:8
    command: valkey-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes: [valkey:/data]
    networks: [stores]
    healthcheck:
      test: valkey-cli ping | grep -q PONG
      interval: 2s
      retries: 60
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: muster
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a new password}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [stores]
    healthcheck:
      # By TCP, since the server that makes the database on first start has only a Unix socket.
      test: pg_isready --host 127.0.0.1 --username muster
      interval: 2s
      retries: 60
    restart: unless-stopped

networks:
  stores:
    internal: true

volumes:
  valkey:
  postgres:
