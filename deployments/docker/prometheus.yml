scrape_configs:
  - job_name: foveate
    scrape_interval: 15s
    static_configs:
      - targets: ["foveate:9464"]
