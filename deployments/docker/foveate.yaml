ledger: /data/foveate.ledger
metrics:
  host: 0.0.0.0 # The port is not published, so only Compose's own network reaches it.
streams:
  gate:
    source: rtsp://viewer:${CAMERA_PASSWORD}@camera.example/stream
    model: /data/model.fov
    sinks:
      - /data/gate.jsonl
