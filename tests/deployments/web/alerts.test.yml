rule_files: [../../../deployments/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="foveate"}', values: 1x10 0x10}
      - {series: 'foveate_stream_phase{stream="gate",phase="retrying"}', values: 0x10 1x10}
      - {series: 'foveate_items_taken_total{stream="gate"}', values: 0+100x20}
      - {series: 'foveate_items_dropped_total{stream="gate",reason="overrun"}', values: 0+30x20}
      - {series: 'foveate_items_taken_total{stream="yard"}', values: 0+100x20}
      - {series: 'foveate_items_dropped_total{stream="yard",reason="overrun"}', values: 0+20x20}
      - {series: 'foveate_worker_restarts_total{worker="v1"}', values: 0x10 1+1x10}
    alert_rule_test:
      - {eval_time: 9m, alertname: FoveateDown}
      - {eval_time: 9m, alertname: FoveateStreamDown}
      - {eval_time: 9m, alertname: FoveateWorkerRestarting}
      - eval_time: 18m
        alertname: FoveateDown
        exp_alerts:
          - {exp_labels: {job: foveate}, exp_annotations: {summary: Foveate does not answer}}
      - eval_time: 18m
        alertname: FoveateStreamDown
        exp_alerts:
          - exp_labels: {stream: gate}
            exp_annotations: {summary: gate is down; the dashboard and the log say why}
      - eval_time: 18m
        alertname: FoveateDroppingFrames
        exp_alerts:
          - exp_labels: {stream: gate}
            exp_annotations:
              summary: gate drops over a quarter of its frames; lower its fps or add cores
      - eval_time: 18m
        alertname: FoveateWorkerRestarting
        exp_alerts:
          - {exp_labels: {worker: v1}, exp_annotations: {summary: v1 keeps dying or hanging}}
