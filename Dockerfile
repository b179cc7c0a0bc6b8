FROM rust:1.100-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --profile dist --locked --no-default-features --features server

FROM node:26-bookworm-slim AS examiner
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates git python3 python3-pip \
    && pip install --break-system-packages --no-cache-dir uv \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/dist/mcpolicy /usr/local/bin/mcpolicy
USER node
ENTRYPOINT ["mcpolicy"]
CMD ["examine", "--watch"]

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home mcpolicy
COPY --from=build /source/target/dist/mcpolicy /usr/local/bin/mcpolicy
USER 10001
ENV MCPOLICY_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s --start-period=20s CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8080/readyz"]
ENTRYPOINT ["mcpolicy"]
CMD ["serve"]
