# Scrapes each server of one site. The pools' metrics need an operator's account:
#   quartermaster user add prometheus --role operator
rule_files: [alerts.yml]
scrape_configs:
  - job_name: quartermaster
    # For a server on another machine, add `scheme: https`: the password travels in each scrape.
    basic_auth:
      username: prometheus
      password_file: /etc/prometheus/quartermaster.password
    static_configs:
      - targets: ["127.0.0.1:8080"]
