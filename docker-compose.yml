# A cluster for trying Sluice on one machine: docker compose up --scale worker=3
# It has no TLS and no authentication, so its ports are published on loopback only.
# scripts/cluster runs the two "exec sluice" commands of this file as local processes.
name: sluice

x-sluice: &sluice
  build: .
  entrypoint: [sh, -c]
  restart: unless-stopped

x-coordinator: &coordinator
  <<: *sluice
  command:
    - >-
      exec sluice coordinator --insecure --service-id trial_ --data-dir data
      --listen $$HOSTNAME:7400 --advertise $$HOSTNAME
      --http-listen $$HOSTNAME:8088 --http-host localhost,$$HOSTNAME
      --peers coordinator-1:7400,coordinator-2:7400,coordinator-3:7400
      --kafka kafka:19092 --schema-registry=http://schema-registry:8081
  depends_on:
    kafka: {condition: service_healthy}
    schema-registry: {condition: service_started}
  healthcheck:
    test: sluice cluster status --server $$HOSTNAME:7400
    interval: 10s
    start_period: 1m

services:
  kafka:
    image: apache/kafka:4.3.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      # A lone broker's controlled shutdown can lose the markers of transactions; see scripts/kafka.
      KAFKA_CONTROLLED_SHUTDOWN_ENABLE: "false"
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 15s
      start_period: 1m

  schema-registry:
    image: confluentinc/cp-schema-registry:8.0.0
    ports: ["127.0.0.1:8081:8081"]
    environment:
      SCHEMA_REGISTRY_HOST_NAME: schema-registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
      SCHEMA_REGISTRY_KAFKASTORE_TOPIC_REPLICATION_FACTOR: 1
    depends_on:
      kafka: {condition: service_healthy}

  coordinator-1:
    <<: *coordinator
    hostname: coordinator-1
    ports: ["127.0.0.1:7400:7400", "127.0.0.1:8088:8088"]
    volumes: ["coordinator-1:/var/lib/sluice"]

  coordinator-2:
    <<: *coordinator
    hostname: coordinator-2
    ports: ["127.0.0.1:7401:7400"]
    volumes: ["coordinator-2:/var/lib/sluice"]

  coordinator-3:
    <<: *coordinator
    hostname: coordinator-3
    ports: ["127.0.0.1:7402:7400"]
    volumes: ["coordinator-3:/var/lib/sluice"]

  # A worker's disk is only a cache, so it has no volume.
  worker:
    <<: *sluice
    command:
      - >-
        exec sluice worker --insecure --service-id trial_ --data-dir data --memory 512MiB
        --listen $$HOSTNAME:7400 --drain-timeout 50s
        --join coordinator-1:7400,coordinator-2:7400,coordinator-3:7400
    stop_grace_period: 1m
    deploy: {replicas: 2}
    depends_on: [coordinator-1, coordinator-2, coordinator-3]

volumes:
  kafka:
  coordinator-1:
  coordinator-2:
  coordinator-3:
