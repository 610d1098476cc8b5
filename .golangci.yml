version: "2"
run:
  build-tags: [grocksdb_clean_link]
formatters:
  enable: [gofmt]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, misspell, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    depguard:
      rules:
        coordinator:
          files: ["**/coordinator/**"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/worker, desc: the coordinator reaches workers through gRPC}
        worker:
          files: ["**/worker/*.go", "**/worker/operator/**", "**/worker/shuffle/**", "**/worker/state/**", "**/worker/task/**"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/coordinator, desc: workers reach the coordinator through gRPC}
            - {pkg: github.com/sluice-sql/sluice/plan, desc: workers never see SQL}
        plan-syntax:
          files: ["**/plan/syntax/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/plan/logical, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/bind, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/rewrite, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/fragment, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/upgrade, desc: no stage imports a later one}
        plan-logical:
          files: ["**/plan/logical/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/plan/bind, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/rewrite, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/fragment, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/upgrade, desc: no stage imports a later one}
        plan-bind:
          files: ["**/plan/bind/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/plan/rewrite, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/fragment, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/upgrade, desc: no stage imports a later one}
        plan-rewrite:
          files: ["**/plan/rewrite/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/plan/fragment, desc: no stage imports a later one}
            - {pkg: github.com/sluice-sql/sluice/plan/upgrade, desc: no stage imports a later one}
        plan-fragment:
          files: ["**/plan/fragment/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/plan/upgrade, desc: no stage imports a later one}
        client:
          files: ["**/client/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/sluice-sql/sluice/proto, google.golang.org/grpc, google.golang.org/protobuf]
        rocksdb:
          files: [$all, "!**/worker/state/**"]
          deny:
            - {pkg: github.com/linxGnu/grocksdb, desc: only worker/state uses RocksDB}
