# From the repository's root: docker build -f deploy/Dockerfile -t fillgate .
FROM rust:1-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates chromium fonts-liberation tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home fillgate \
    && install -d -o fillgate -g fillgate -m 0700 /state
COPY --from=build /src/target/release/fillgate /usr/local/bin/
USER 10001:10001
ENV FILLGATE_HOME=/state
# The browser leaves orphans, which process 1 must reap.
ENTRYPOINT ["tini", "--", "fillgate"]
CMD ["serve", "--headless"]
