# From the repository's root: docker build --file deploy/Dockerfile --tag paidup .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/server --root /out \
    && /out/bin/paidup fetch-model /out/model

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && install --directory --owner 65534 --group 65534 --mode 700 /data /keys
COPY --from=build /out/bin/paidup /usr/local/bin/paidup
COPY --from=build /out/model /model
USER 65534:65534
# Beyond loopback the server needs keys, so it does not start until this file exists.
ENV PAIDUP_LISTEN=0.0.0.0:8787 \
    PAIDUP_KEYS=/keys/keys.toml \
    PAIDUP_DATA_DIR=/data \
    PAIDUP_MODEL=/model \
    PAIDUP_LOG_FORMAT=json
EXPOSE 8787
ENTRYPOINT ["paidup"]
CMD ["serve"]
