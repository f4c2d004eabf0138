rule_files: [alerts*.yml]
scrape_configs:
  - job_name: foveate
    scrape_interval: 15s
    authorization:
      credentials_file: /run/secrets/token
    static_configs:
      - targets: ["foveate:9464"]
