# Put the model in ./data, the camera's address in foveate.yaml, then:
#   CAMERA_PASSWORD=... FOVEATE_TOKEN=... docker compose up
services:
  foveate:
    build:
      context: ../..
      dockerfile: deployments/docker/Dockerfile
    init: true
    restart: unless-stopped
    stop_grace_period: 45s
    shm_size: 1gb
    environment:
      CAMERA_PASSWORD: ${CAMERA_PASSWORD:?set the camera's password}
      FOVEATE_TOKEN: ${FOVEATE_TOKEN:?set a token of 16 characters or more}
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      - ./foveate.yaml:/etc/foveate/foveate.yaml:ro
      - ./data:/data
    healthcheck:
      test: [CMD, wget, -qO-, "http://127.0.0.1:9464/healthz"]
      start_period: 60s

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports:
      - 127.0.0.1:9090:9090
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    secrets: [token]

secrets:
  token:
    environment: FOVEATE_TOKEN

volumes:
  prometheus:
