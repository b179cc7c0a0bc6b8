# echo "POSTGRES_PASSWORD=$(openssl rand -hex 24)" >.env && docker compose up
# The log of `mcpolicy` then has the set-up link.
services:
  mcpolicy:
    build: .
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    stop_grace_period: 30s
    environment:
      DATABASE_URL: postgres://mcpolicy@postgres/mcpolicy
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
      MCPOLICY_PUBLIC_URL: ${MCPOLICY_PUBLIC_URL:-http://localhost:8080}
      MCPOLICY_TRUSTED_PROXIES:
    # Only this machine reaches it. For others, put a proxy with HTTPS in front.
    ports: ["127.0.0.1:8080:8080"]
    networks: [default, examiner]
    depends_on:
      postgres:
        condition: service_healthy

  # Put a token of the scope `examine` into .env as EXAMINER_TOKEN, then: docker compose --profile examiner up
  examiner:
    profiles: [examiner]
    build: {context: ., target: examiner}
    restart: unless-stopped
    cap_drop: [ALL]
    # The engine's defaults forbid the namespaces from which bubblewrap makes its sandbox.
    security_opt: ["no-new-privileges:true", "seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]
    mem_limit: 4g
    pids_limit: 2048
    environment:
      MCPOLICY_URL: http://mcpolicy:8080
      MCPOLICY_ALLOW_HTTP: "true"
      MCPOLICY_TOKEN: ${EXAMINER_TOKEN:-}
    networks: [examiner]
    depends_on: [mcpolicy]

  postgres:
    image: postgres:17
    restart: unless-stopped
    user: postgres
    environment:
      POSTGRES_USER: mcpolicy
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD in .env}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mcpolicy]
      interval: 5s
      retries: 12

# The examiner has no way to the database.
networks:
  examiner:

volumes:
  data:
