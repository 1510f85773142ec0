# From the repository's root: docker build -f tools/deploy/Dockerfile -t muster .
FROM rust:1.95-bookworm AS build
# `--build-arg FEATURES=kafka` adds the Kafka producer.
ARG FEATURES=""
WORKDIR /source
COPY . .
RUN cargo build --locked --release --bin muster --features "$FEATURES"

FROM debian:bookworm-slim
# Debian keeps only the latest version of a package, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 -g 10001 /var/lib/muster
COPY --from=build /source/target/release/muster /usr/local/bin/muster
USER 10001:10001
WORKDIR /var/lib/muster
# Each further shard has the next UDP port.
EXPOSE 7440/tcp 7440/udp
ENTRYPOINT ["muster"]
CMD ["serve", "--config", "/etc/muster/muster.toml"]
