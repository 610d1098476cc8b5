DEPS := $(or $(SLUICE_DEPS),$(CURDIR)/.deps)

export SLUICE_DEPS := $(DEPS)
export CGO_CFLAGS := -O2 -g -I$(DEPS)/rocksdb/include
export CGO_LDFLAGS := -L$(DEPS)/rocksdb/lib -Wl,-rpath,$(DEPS)/rocksdb/lib -lrocksdb
export GOFLAGS := -buildvcs=false -trimpath -tags=grocksdb_clean_link
export PATH := $(DEPS)/bin:$(PATH)

.PHONY: bench bench-check bench-functions bench-queries bench-sweep bin/chaos bin/restcases build chaos chaos-measure chaos-nofence conformance demo dist install test test-clients test-cluster test-debezium test-differential test-fuzz test-kafka test-race test-rust test-upgrade lint proto rocksdb

build: rocksdb
	go build -o bin/sluice ./cmd/sluice

demo: build
	bin/sluice demo

dist: rocksdb
	scripts/dist pack

PREFIX ?= /usr/local
install: rocksdb
	scripts/dist install "$(DESTDIR)$(PREFIX)"

test: rocksdb
	go test ./...

# The packages that start goroutines of their own. Operators, tasks and the planner run on their caller's.
RACE_PACKAGES = $(shell go list ./worker/... ./coordinator/... ./internal/kafka/... ./client/... ./proto/pipeline ./standalone ./test/e2e \
	| grep -vE '/worker/(operator|task|local|shuffle)$$|/coordinator/(schedule|postgres/catalog)$$')
test-race: rocksdb
	go test -race $(RACE_PACKAGES)

# SEED and INPUTS choose the mutations of each fuzz target's corpus. FUZZTIME=5m runs Go's own fuzzer instead.
test-fuzz: rocksdb
	scripts/test-fuzz

# Drives Sluice with clients that others wrote. It needs Node, Chromium, Python, Java and Maven.
test-clients: rocksdb
	scripts/tools
	scripts/console-libraries check
	scripts/postgres-clients
	cd test/interop/testdata/node && npm ci --ignore-scripts --no-audit --no-fund
	cd test/interop/testdata/node && npx --no -- tsc -p ../../../../coordinator/console/web && npx --no -- tsc -p .
	SLUICE_TEST_CLIENTS=1 go test -count=1 ./test/interop

test-cluster: build
	scripts/cluster check

# Follows a real PostgreSQL through Debezium, and compares a joined and grouped table with the database's answer.
test-debezium: build
	examples/debezium/run

# Replaces the previous release's nodes with this build's, under load.
test-upgrade: build
	released=$$(scripts/released) && SLUICE_RELEASED=$$released go test -count=1 -v ./test/upgrade

# Compares QUERIES random queries from SEED with DuckDB. PIPELINE replays one, and KAFKA=apache leaves the embedded broker.
test-differential: rocksdb
	go build -o bin/ ./cmd/sluice ./test/differential
	duckdb=$$(scripts/duckdb) && bin/differential --duckdb="$$duckdb" $(SEED:%=--seed=%) $(QUERIES:%=--queries=%) $(PIPELINE:%=--pipeline=%) $(KAFKA:%=--kafka=%)

# Runs the tests of users' functions on modules built from Rust too, which it installs from conda-forge.
test-rust: rocksdb
	modules=$$(scripts/rust) && SLUICE_TEST_RUST=$$modules go test -count=1 ./test/functions -run '(Cases|Fault|Kill|StepTakes)/rust'

test-kafka: rocksdb
	scripts/test-kafka

# CASES is a directory of ksqlDB's test cases, which are not part of this repository.
CASES := ../shared/conformance
conformance: build bin/restcases
	scripts/conformance $(CASES)

bin/restcases: rocksdb
	go build -o $@ ./test/cmd/restcases

lint: rocksdb
	scripts/tools
	go vet ./...
	$(DEPS)/bin/golangci-lint run ./...
	$(DEPS)/bin/buf lint

bench: build
	scripts/bench

bench-check: build
	MODES=check scripts/bench

# SEED is one seed or several with commas, FAULTS the number for each, and KINDS a choice of faults. ALONE=1 keeps them from overlapping.
chaos: build bin/chaos
	bin/chaos $(SEED:%=--seeds=%) $(FAULTS:%=--faults=%) $(KINDS:%=--kinds=%) $(ALONE:%=--alone)

# Passes only if the checker finds the duplicates of a build that does not fence.
chaos-nofence: rocksdb bin/chaos
	go build -tags=grocksdb_clean_link,nofence -o bin/sluice-nofence ./cmd/sluice
	bin/chaos --sluice=bin/sluice-nofence --must-fail --kinds=isolate-worker --faults=1 --output=bin/chaos-nofence.json

PARTS := failover,rebuild,queries,state,backpressure
chaos-measure: build bin/chaos
	bin/chaos --measure=$(PARTS)

bin/chaos:
	go build -o $@ ./test/chaos

bench-queries: build
	scripts/bench-queries

bench-functions: rocksdb
	modules=$$(scripts/rust) && SLUICE_TEST_RUST=$$modules go test ./test/functions -run '^$$' -bench . -count 3

# Lists every function, every type in every format, and every feature of a query, by its cost for a row.
bench-sweep: rocksdb
	go test ./internal/eval/function/builtin ./internal/format -run '^$$' -bench Sweep -benchtime 20ms -v | grep -v ^Benchmark
	go test -p 1 ./worker/local ./worker/batch -run '^$$' -bench 'Extensions|Sweep' -benchtime 4x -cpu 1 -v | grep -v ^Benchmark

proto:
	scripts/tools proto
	$(DEPS)/bin/buf generate

rocksdb:
	@scripts/rocksdb
