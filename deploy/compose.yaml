# docs/deployment.md has the steps.
name: nextpick

services:
  nextpick:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve, model.nextpick, --host, 0.0.0.0, --workers, "2", --retrain-every, 24h]
    user: ${NEXTPICK_USER:-1000:1000}
    environment:
      NEXTPICK_API_KEY: ${NEXTPICK_API_KEY:?Set it to 16 random characters or more}
      NEXTPICK_PUBLIC_KEY: ${NEXTPICK_PUBLIC_KEY:-}
      NEXTPICK_TOKEN_SECRET: ${NEXTPICK_TOKEN_SECRET:-}
      NEXTPICK_DATABASE: postgresql://nextpick@database/nextpick
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set it to a password for the database}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - ./data:/data
    depends_on:
      database:
        condition: service_healthy
    init: true
    restart: unless-stopped
    stop_grace_period: 20s

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: nextpick
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to a password for the database}
    volumes:
      - feedback:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, nextpick]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  feedback:
