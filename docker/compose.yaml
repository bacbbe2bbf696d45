# docker compose -f docker/compose.yaml up -d
name: costate

services:
  costate:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    image: costate
    pull_policy: build
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    restart: unless-stopped

volumes:
  data:
