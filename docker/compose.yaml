# One daemon:                docker compose -f docker/compose.yaml up -d
# With NATS and two workers: docker compose -f docker/compose.yaml --profile cluster up -d
name: costate

x-program: &program
  build:
    context: ..
    dockerfile: docker/Dockerfile
  pull_policy: build
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  logging:
    driver: local

x-daemon: &daemon
  <<: *program
  ports: ["127.0.0.1:8080:8080"]
  volumes: ["data:/data"]

services:
  costate:
    <<: *daemon
    profiles: [""] # only when no other is asked for

  hub:
    <<: *daemon
    profiles: [cluster]
    command: [--nats, "nats://nats:4222", --workers, "0"]

  nats:
    image: nats:2.10
    profiles: [cluster]
    command: [-js]
    restart: unless-stopped

  worker:
    <<: *program
    profiles: [cluster]
    command: [worker, --nats, "nats://nats:4222", --server, "http://hub:8080"]
    volumes: ["data:/data:ro"] # for the token
    healthcheck:
      disable: true
    depends_on:
      hub:
        condition: service_healthy
    deploy:
      replicas: 2

volumes:
  data:
