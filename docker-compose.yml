# STREAM_LOGREG_TOKEN=$(openssl rand -hex 16) docker compose up --build
x-ours: &ours
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["topics:/var/lib/kafka/data"]
    # Setting any broker property discards all of the image's defaults.
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_RETENTION_BYTES: "1073741824"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      retries: 12

  # Publishing nothing creates the topic, which the learner never does.
  topic:
    <<: *ours
    command: [sh, -c, "stream-logreg publish - kafka://kafka:19092/clicks --format jsonl < /dev/null"]
    depends_on:
      kafka: {condition: service_healthy}

  publisher:
    <<: *ours
    restart: unless-stopped
    command: [sh, -c, "python scripts/demo_clicks.py | stream-logreg publish - kafka://kafka:19092/clicks --rate 1000"]
    depends_on:
      topic: {condition: service_completed_successfully}

  learner:
    <<: *ours
    restart: unless-stopped
    command: [stream-logreg, learn, "kafka://kafka:19092/clicks", -c, /data/clicks.ckpt, --checkpoint-every, 2s]
    volumes: ["model:/data"]
    depends_on:
      topic: {condition: service_completed_successfully}
    # A save in the last minute shows that records are being published, fetched and learned.
    healthcheck:
      test: [CMD, sh, -c, "find /data/clicks.ckpt -mmin -1 | grep -q ."]
      interval: 5s
      start_period: 180s

  serve:
    <<: *ours
    command: [stream-logreg, serve, /data/clicks.ckpt, --host, 0.0.0.0, --port, "8000"]
    # There is no default: without a token, this service says so and exits.
    environment:
      STREAM_LOGREG_TOKEN: ${STREAM_LOGREG_TOKEN:-}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["model:/data:ro"]
    depends_on:
      learner: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
      interval: 5s
      start_period: 180s

volumes:
  topics:
  model:
