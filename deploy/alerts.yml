# Example Prometheus rules for one site whose servers are scraped as the job "quartermaster",
# with an operator's account, as in prometheus.yml.
groups:
  - name: quartermaster
    rules:
      - alert: QuartermasterDown
        expr: up{job="quartermaster"} == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: QuartermasterDatabaseDown
        expr: quartermaster_database_up == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot use its database."}
      - alert: QuartermasterRequestsFail
        expr: >
          sum(rate(quartermaster_request_duration_seconds_count{outcome=~"InternalError|Unavailable"}[5m]))
          / sum(rate(quartermaster_request_duration_seconds_count{operation!~"healthz|livez|readyz|metrics"}[5m]))
          > 0.01
        for: 5m
        labels: {severity: critical}
        annotations: {summary: More than 1% of requests fail by the site's fault.}
      - alert: QuartermasterSlow
        expr: >
          histogram_quantile(0.99,
          sum by (le, operation) (rate(quartermaster_request_duration_seconds_bucket[10m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "1% of {{ $labels.operation }} requests take over 2.5 seconds."}
      - alert: QuartermasterDutyStalled
        expr: time() - max by (duty) (quartermaster_duty_last_success_timestamp_seconds{duty!~"purge|reconcile|meter|bursts"}) > 300
        labels: {severity: warning}
        annotations: {summary: "No server has finished {{ $labels.duty }} for 5 minutes."}
      - alert: QuartermasterDutyFails
        expr: sum by (duty) (increase(quartermaster_duty_failures_total[15m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.duty }} keeps failing; the log has the cause."}
      - alert: QuartermasterEnforcementStalled
        expr: time() - max by (pool) (quartermaster_enforcement_checked_timestamp_seconds) > 300
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The back end of {{ $labels.pool }} has not been checked for 5 minutes."}
      - alert: QuartermasterEnforcementFails
        expr: max by (pool) (quartermaster_enforcement_problem + quartermaster_enforcement_lacking) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.pool }} is not delivering what was promised."}
      - alert: QuartermasterShortfall
        expr: max by (pool) (quartermaster_pool_short) > 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Tenants in {{ $labels.pool }} lack {{ $value }} of what they are assured."}
      - alert: QuartermasterMeterSilent
        expr: max by (pool) (quartermaster_meter_problem) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "The meter of {{ $labels.pool }} gives no reading; `quartermaster enforcement` has the cause."}
      - alert: QuartermasterPoolOverbooked
        expr: max by (pool) (quartermaster_pool_needed - quartermaster_pool_usable) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.pool }} needs {{ $value }} more than it has to keep its assurance."}
      - alert: QuartermasterPoolOversold
        expr: max by (pool) (quartermaster_pool_missing) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "By its measured demand, {{ $labels.pool }} lacks up to {{ $value }}; `quartermaster pools` says from when."}
      - alert: QuartermasterCalibrationLapsed
        expr: max by (pool) (quartermaster_pool_calibration_lapsed) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.pool }} is no longer measured, so it sells less. Check its meter or usage reports."}
      - alert: QuartermasterQuarantine
        expr: max by (pool) (quartermaster_enforcement_quarantined) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A failed clean-up keeps part of {{ $labels.pool }} out of use."}
      - alert: QuartermasterAgreementsDegraded
        expr: max by (pool) (quartermaster_degraded_agreements) > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} agreements no longer fit in {{ $labels.pool }}."}
      - alert: QuartermasterOutboxStuck
        expr: max(quartermaster_outbox_age_seconds) > 3600 or max(quartermaster_outbox_attempts) > 8
        labels: {severity: warning}
        annotations: {summary: A message has been owed for over an hour.}
      - alert: QuartermasterNoticesStuck
        expr: max by (route) (quartermaster_notices_age_seconds) > 3600
        labels: {severity: warning}
        annotations: {summary: "A notice has waited over an hour to go by {{ $labels.route }}."}
