ledger: /data/foveate.ledger
http:
  host: 0.0.0.0
  token: ${FOVEATE_TOKEN}
  names: [foveate] # As Prometheus calls it.
streams:
  gate:
    source: rtsp://viewer:${CAMERA_PASSWORD}@camera.example/stream
    model: /data/model.fov
    sinks:
      - /data/gate.jsonl
