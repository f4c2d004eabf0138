groups:
  - name: foveate
    rules:
      - alert: FoveateDown
        expr: up{job="foveate"} == 0
        for: 2m
        annotations:
          summary: Foveate does not answer
      - alert: FoveateStreamDown
        expr: max by (stream) (foveate_stream_phase{phase=~"retrying|failed"}) == 1
        for: 2m
        annotations:
          summary: "{{ $labels.stream }} is down; the dashboard and the log say why"
      - alert: FoveateDroppingFrames
        expr: >
          sum by (stream) (rate(foveate_items_dropped_total[5m]))
          / sum by (stream) (rate(foveate_items_taken_total[5m])) > 0.25
        for: 10m
        annotations:
          summary: "{{ $labels.stream }} drops over a quarter of its frames; lower its fps or add cores"
      - alert: FoveateWorkerRestarting
        expr: increase(foveate_worker_restarts_total[15m]) > 3
        annotations:
          summary: "{{ $labels.worker }} keeps dying or hanging"
