# Untested: no Docker engine has run this. It is a small fleet on one host, and needs both tokens in the environment.
x-whet: &whet
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: on-failure
  depends_on:
    topics: {condition: service_completed_successfully}
  environment:
    WHET_OPERATOR_TOKEN: ${WHET_OPERATOR_TOKEN:?}
    WHET_AGENT_TOKEN: ${WHET_AGENT_TOKEN:?}

services:
  kafka:
    image: apache/kafka:3.9.1
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
  topics:
    <<: *whet
    depends_on: [kafka]
    command: fleet topics --brokers kafka:9092
  gateway:
    <<: *whet
    command: fleet gateway --brokers kafka:9092 --listen :7477
    ports: ["127.0.0.1:7477:7477"]
    volumes: ["gateway:/data"]
  detect:
    <<: *whet
    command: fleet detect --brokers kafka:9092
  archive:
    <<: *whet
    command: fleet archive --brokers kafka:9092 --out /data/archive
    volumes: ["archive:/data"]
  control:
    <<: *whet
    command: fleet control --brokers kafka:9092 --listen :7477
    ports: ["127.0.0.1:7478:7477"]
    volumes: ["control:/data"]

volumes: {kafka: {}, gateway: {}, archive: {}, control: {}}
