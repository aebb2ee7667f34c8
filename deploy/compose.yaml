# A Ray head, workers, and MLflow on PostgreSQL, on one host. docs/clusters.md has the commands.
# Each service gets a tag of its own, on the same layers: builds that run at once clash over a shared one.
x-hsitune: &hsitune
  build: {context: .., dockerfile: deploy/Dockerfile, target: cpu}
  user: "1000"
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-ray-token: &ray-token
  RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?choose one with openssl rand -hex 32}

x-worker: &worker
  <<: *hsitune
  command:
    - bash
    - -c
    - >-
      exec ray start --block --address head:6379 --node-ip-address "$$(hostname -i)"
      --num-cpus ${WORKER_CPUS:-2} --resources '{"TPU": 0}'
  environment: *ray-token
  shm_size: 4gb
  networks: [ray]
  depends_on: [head]

services:
  head:
    <<: *hsitune
    image: hsitune:cpu
    command:
      - bash
      - -c
      - >-
        exec ray start --block --head --node-ip-address "$$(hostname -i)" --num-cpus 0 --resources '{"TPU": 0}'
        --include-dashboard false
    environment:
      <<: *ray-token
      RAY_ADDRESS: auto
      MLFLOW_TRACKING_URI: http://mlflow:5000
    shm_size: 4gb
    volumes:
      - workspace:/workspace
      - ${DATA:?name the folder that holds your specs and scenes}:/data:ro
    networks: [ray]

  worker: *worker

  gpu-worker:
    <<: *worker
    image: hsitune:cuda
    build: {context: .., dockerfile: deploy/Dockerfile, target: cuda}
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, capabilities: [gpu]}]

  mlflow:
    <<: *hsitune
    command:
      - mlflow
      - server
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=/artifacts
      - --host=0.0.0.0
      - --workers=2
      - --allowed-hosts=mlflow:5000,localhost:5000,127.0.0.1:5000
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose one with openssl rand -hex 32}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:5000:5000"]
    volumes: ["artifacts:/artifacts"]
    networks: [ray, database, host]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17-bookworm
    user: postgres
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose one with openssl rand -hex 32}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 12
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [database]

networks:
  ray: {internal: true}
  database: {internal: true}
  host: {} # a port cannot be published from an internal network

volumes:
  workspace: {}
  artifacts: {}
  database: {}
