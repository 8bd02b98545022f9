# Prometheus alert rules for Headrace. The thresholds are starting points.
groups:
  - name: headrace
    rules:
      - alert: HeadraceDown
        expr: up{job="headrace"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or the token has expired."

      - alert: HeadracePartitionsFailed
        expr: headrace_failed_partitions > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions are offline or read-only. The log has the cause."

      - alert: HeadracePartitionsDamaged
        expr: headrace_damaged_partitions > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} partitions are damaged. Stop the server, and run `headrace check`."

      - alert: HeadraceStorageErrors
        expr: increase(headrace_request_errors_total{error=~"io|damaged|cannot_decrypt"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "Requests fail with {{ $labels.error }}. The log names the file."

      - alert: HeadraceDiskFull
        expr: >-
          headrace_disk_free_bytes < headrace_disk_min_free_bytes
          or sum without (protocol, error) (increase(headrace_request_errors_total{error="disk_full"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "Sends are refused for lack of disk space."

      - alert: HeadraceDiskFilling
        expr: >-
          headrace_disk_free_bytes < 0.25 * headrace_disk_size_bytes
          and predict_linear(headrace_disk_free_bytes[1h], 4 * 3600) < headrace_disk_min_free_bytes
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk is full within four hours."

      - alert: HeadraceSyncBehind
        expr: headrace_unsynced_age_seconds > 5
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Syncs are over five seconds behind, which a power loss would take."

      - alert: HeadraceSendsSlow
        expr: >-
          histogram_quantile(0.99, rate(headrace_request_duration_seconds_bucket{kind="send"}[5m])) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One in a hundred {{ $labels.protocol }} sends takes over half a second."

      - alert: HeadraceGroupFallingBehind
        expr: >-
          headrace_consumer_lag_messages{kind=~".+_group"} > 10000
          and delta(headrace_consumer_lag_messages[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} keeps falling behind in {{ $labels.stream }}/{{ $labels.topic }}."

      - alert: HeadraceConnectionsNearLimit
        expr: sum without (protocol) (headrace_connections) > 0.9 * headrace_max_connections
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over nine tenths of the allowed connections are open."

      - alert: HeadraceCutsFailing
        expr: increase(headrace_cuts_total{result!="complete"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Cuts are {{ $labels.result }}. The log names the barrier group."

      - alert: HeadraceLoginsFailing
        expr: >-
          sum without (protocol, error)
          (rate(headrace_request_errors_total{error=~"bad_credentials|bad_token"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Logins keep failing. The log has the addresses."

      - alert: HeadraceCertificateExpiring
        expr: headrace_tls_certificate_expiry_time_seconds - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The TLS certificate expires within two weeks. Replace it, and send SIGHUP."

      - alert: HeadraceConnectorNotRunning
        expr: headrace_connector_state{state="running"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Connector {{ $labels.connector }} is not running. See `headrace connect status`."
