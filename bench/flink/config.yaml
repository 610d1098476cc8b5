# The harness adds the parallelism, the managed memory and the checkpoint interval, which are the same for all
# engines, and sets the latency of mini-batches to that interval.
pipeline.object-reuse: true
restart-strategy.type: none
execution.checkpointing.mode: EXACTLY_ONCE
execution.checkpointing.incremental: true
taskmanager.network.memory.buffer-debloat.enabled: true
state.backend.type: rocksdb
state.backend.rocksdb.use-bloom-filter: true
state.backend.rocksdb.compression.per.level: NO_COMPRESSION
state.backend.rocksdb.timer-service.factory: HEAP
table.exec.mini-batch.enabled: true
table.exec.mini-batch.size: 50000
table.local-time-zone: UTC
# The local cluster's ports stay on loopback.
rest.bind-address: 127.0.0.1
jobmanager.bind-host: 127.0.0.1
taskmanager.bind-host: 127.0.0.1
