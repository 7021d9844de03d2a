# fuzz-host with the agentuity CLI, for the real service. It has no emulator, which needs bubblewrap
# and user namespaces.
#
#   docker build --file Containerfile --tag fuzz-host .
#   docker run --init --env AGENTUITY_API_KEY --volume fuzz-host:/state fuzz-host run --no-file
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release

FROM node:24-bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates jq \
    && rm -rf /var/lib/apt/lists/* \
    && npm install --global bun@1.5.0 @agentuity/cli@2.0.21 \
    && install --directory --owner node /state
COPY --from=build /source/target/release/fuzz-host /usr/local/bin/
USER 1000
ENV HOME=/home/node FUZZ_HOST_STATE_DIR=/state FUZZ_HOST_CACHE_DIR=/state/cache
WORKDIR /home/node
ENTRYPOINT ["fuzz-host"]
