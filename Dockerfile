# The server, for a team. docs/install.md says how to run it.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /install

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --home-dir /data keepwell
COPY --from=build /install/bin/keepwell /usr/local/bin/
USER keepwell
WORKDIR /data
VOLUME /data
EXPOSE 7437
ENTRYPOINT ["keepwell"]
CMD ["serve", "--bind", "0.0.0.0", "--no-open"]
