# Prometheus alerts on the metrics that kdoctor-metrics.timer writes. See docs/monitoring.md.
groups:
  - name: kdoctor
    rules:
      - alert: KdoctorRestartWillFail
        expr: kdoctor_verdict{question="restart",answer="no"} > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} will not come back after a restart."
          description: Run `sudo kdoctor scan` there before anything restarts it.

      - alert: KdoctorUpgradeWillFail
        # What stops a restart mostly stops an upgrade too, and one alert is enough.
        expr: |
          kdoctor_verdict{question="upgrade",answer="no"} > 0
          unless ignoring (question) kdoctor_verdict{question="restart",answer="no"} > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} will not get through an upgrade or a join."
          description: Run `sudo kdoctor scan --when upgrade,join` there.

      - alert: KdoctorCertificateEndsSoon
        expr: kdoctor_certificate_remaining_seconds < 30 * 86400
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A certificate on {{ $labels.instance }} ends in {{ $value | humanizeDuration }}."
          description: Run `sudo kdoctor scan` there. It names the file, and how to renew it.

      - alert: KdoctorMoreFragile
        # Most healthy nodes have warnings, so only a rise is news. Prometheus keeps 15 days by default.
        expr: kdoctor_findings{level="warning"} > min_over_time(kdoctor_findings{level="warning"}[14d])
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has more warnings than it had in the last two weeks."
          description: Run `sudo kdoctor scan` there. The metric kdoctor_rule_findings shows which rule is new.

      - alert: KdoctorScanFailed
        expr: kdoctor_scan_failed > 0
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "kdoctor could not read all that it needs on {{ $labels.instance }}."
          description: "`journalctl -u kdoctor-metrics` there names the file."

      - alert: KdoctorScanOverdue
        # node_exporter goes on serving the last file, however old it is.
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?kdoctor\\.prom"} > 3 * 3600
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "kdoctor has not scanned {{ $labels.instance }} for three hours."
          description: See `systemctl status kdoctor-metrics.timer kdoctor-metrics.service` there.
