# From the project's root: docker build -f deploy/Dockerfile -t regproof:0.1.0 .
FROM rust:1.95.0-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libz3-dev
COPY . /src
RUN cargo install --locked --path /src --root /out

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends libz3-4 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/regproof /usr/local/bin/
ENTRYPOINT ["regproof"]
