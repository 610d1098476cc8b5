DEPS := $(or $(SLUICE_DEPS),$(CURDIR)/.deps)

export SLUICE_DEPS := $(DEPS)
export CGO_CFLAGS := -O2 -g -I$(DEPS)/rocksdb/include
export CGO_LDFLAGS := -L$(DEPS)/rocksdb/lib -Wl,-rpath,$(DEPS)/rocksdb/lib -lrocksdb
export GOFLAGS := -buildvcs=false -trimpath -tags=grocksdb_clean_link
export PATH := $(DEPS)/bin:$(PATH)

.PHONY: bench build demo test test-kafka lint proto rocksdb

build: rocksdb
	go build -o bin/sluice ./cmd/sluice
	go build -o bin/restcases ./cmd/restcases

demo: rocksdb
	go build -o bin/sluice ./cmd/sluice
	bin/sluice demo

test: rocksdb
	go test ./...

test-kafka: rocksdb
	scripts/test-kafka

lint: rocksdb
	scripts/tools
	go vet ./...
	$(DEPS)/bin/golangci-lint run ./...
	$(DEPS)/bin/buf lint

bench:
	scripts/bench

proto:
	scripts/tools proto
	$(DEPS)/bin/buf generate

rocksdb:
	@scripts/rocksdb
