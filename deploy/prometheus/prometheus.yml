global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: radaredge
    # A site without keys needs no token: delete these two lines.
    authorization:
      credentials_file: secrets/read-only.token
    file_sd_configs:
      - files: [targets.yml]
