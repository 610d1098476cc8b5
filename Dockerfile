FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY scripts scripts
RUN scripts/rocksdb
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make install PREFIX=/out

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home --home-dir /var/lib/sluice sluice \
    && install -d -o sluice -g sluice -m 700 /var/lib/sluice
COPY --from=build /out /usr/local
USER 10001
WORKDIR /var/lib/sluice
EXPOSE 7400 8088
ENTRYPOINT ["sluice"]
CMD ["--help"]
