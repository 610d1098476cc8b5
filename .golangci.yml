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
        internal:
          files: ["**/internal/{base,data,eval,format,kafka,node}/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/plan, desc: internal/ lies below the planner and the servers}
            - {pkg: github.com/sluice-sql/sluice/coordinator, desc: internal/ lies below the planner and the servers}
            - {pkg: github.com/sluice-sql/sluice/worker, desc: internal/ lies below the planner and the servers}
            - {pkg: github.com/sluice-sql/sluice/standalone, desc: internal/ lies below the planner and the servers}
            - {pkg: github.com/sluice-sql/sluice/cli, desc: internal/ lies below the planner and the servers}
        plan:
          files: ["**/plan/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/coordinator, desc: the planner does no I/O and knows no server}
            - {pkg: github.com/sluice-sql/sluice/worker, desc: the planner does no I/O and knows no server}
            - {pkg: github.com/sluice-sql/sluice/standalone, desc: the planner does no I/O and knows no server}
            - {pkg: github.com/sluice-sql/sluice/cli, desc: the planner does no I/O and knows no server}
            - {pkg: github.com/sluice-sql/sluice/internal/kafka, desc: the planner does no I/O and knows no server}
        coordinator:
          files: ["**/coordinator/**"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/worker, desc: the coordinator reaches workers through gRPC}
        worker:
          files: ["**/worker/**", "!$test", "!**/worker/internal/plantest/**"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/coordinator, desc: workers reach the coordinator through gRPC}
            - {pkg: github.com/sluice-sql/sluice/plan, desc: workers never see SQL}
        servers:
          files: ["**/coordinator/**", "**/worker/**", "!$test"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/standalone, desc: a role does not know the process that it runs in}
            - {pkg: github.com/sluice-sql/sluice/cli/, desc: the tools are clients of the servers}
            - {pkg: github.com/twmb/franz-go/pkg/kgo, desc: only internal/kafka configures Kafka clients}
        product:
          files: ["$all", "!$test", "!**/test/**", "!**/bench/**"]
          deny:
            - {pkg: github.com/sluice-sql/sluice/test, desc: only tests use test helpers}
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
