# For `promtool test rules`, which .ci/test-monitoring runs. Each test has a node that alerts and one that must not.
rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 5m

tests:
  - name: a node that will not restart gets one alert, and not that of the upgrade too
    interval: 5m
    input_series:
      - {series: 'kdoctor_verdict{instance="moved",question="restart",answer="no"}', values: 0 1x5}
      - {series: 'kdoctor_verdict{instance="moved",question="upgrade",answer="no"}', values: 0 1x5}
      - {series: 'kdoctor_verdict{instance="half-repaired",question="restart",answer="no"}', values: 0x6}
      - {series: 'kdoctor_verdict{instance="half-repaired",question="upgrade",answer="no"}', values: 1x6}
      - {series: 'kdoctor_verdict{instance="worker",question="restart",answer="unknown"}', values: 1x6}
    alert_rule_test:
      - eval_time: 20m
        alertname: KdoctorRestartWillFail
        exp_alerts:
          - exp_labels: {instance: moved, question: restart, answer: "no", severity: critical}
            exp_annotations:
              summary: moved will not come back after a restart.
              description: Run `sudo kdoctor scan` there before anything restarts it.
      - eval_time: 20m
        alertname: KdoctorUpgradeWillFail
        exp_alerts:
          - exp_labels: {instance: half-repaired, question: upgrade, answer: "no", severity: warning}
            exp_annotations:
              summary: half-repaired will not get through an upgrade or a join.
              description: Run `sudo kdoctor scan --when upgrade,join` there.

  - name: a certificate's last month
    interval: 5m
    input_series:
      - {series: 'kdoctor_certificate_remaining_seconds{instance="forgotten"}', values: 1036800x6}
      - {series: 'kdoctor_certificate_remaining_seconds{instance="upgraded"}', values: 25920000x6}
    alert_rule_test:
      - eval_time: 20m
        alertname: KdoctorCertificateEndsSoon
        exp_alerts:
          - exp_labels: {instance: forgotten, severity: warning}
            exp_annotations:
              summary: A certificate on forgotten ends in 12d 0h 0m 0s.
              description: Run `sudo kdoctor scan` there. It names the file, and how to renew it.

  - name: only a rise in warnings is news
    interval: 5m
    input_series:
      - {series: 'kdoctor_findings{instance="worse",level="warning"}', values: 22x10 23x40}
      - {series: 'kdoctor_findings{instance="same",level="warning"}', values: 22x51}
      - {series: 'kdoctor_findings{instance="better",level="warning"}', values: 22x10 3x40}
    alert_rule_test:
      - eval_time: 4h
        alertname: KdoctorMoreFragile
        exp_alerts:
          - exp_labels: {instance: worse, level: warning, severity: warning}
            exp_annotations:
              summary: worse has more warnings than it had in the last two weeks.
              description: Run `sudo kdoctor scan` there. The metric kdoctor_rule_findings shows which rule is new.

  - name: a scan that fails or no longer runs is not taken for good news
    interval: 5m
    input_series:
      - {series: 'kdoctor_scan_failed{instance="damaged"}', values: 1x50}
      - {series: 'kdoctor_scan_failed{instance="sound"}', values: 0x50}
      - {series: 'node_textfile_mtime_seconds{instance="stopped",file="/textfile/kdoctor.prom"}', values: 0x50}
      - {series: 'node_textfile_mtime_seconds{instance="sound",file="/textfile/kdoctor.prom"}', values: 0+300x50}
      - {series: 'node_textfile_mtime_seconds{instance="sound",file="/textfile/apt.prom"}', values: 0x50}
    alert_rule_test:
      - eval_time: 4h
        alertname: KdoctorScanFailed
        exp_alerts:
          - exp_labels: {instance: damaged, severity: warning}
            exp_annotations:
              summary: kdoctor could not read all that it needs on damaged.
              description: "`journalctl -u kdoctor-metrics` there names the file."
      - eval_time: 4h
        alertname: KdoctorScanOverdue
        exp_alerts:
          - exp_labels: {instance: stopped, file: /textfile/kdoctor.prom, severity: warning}
            exp_annotations:
              summary: kdoctor has not scanned stopped for three hours.
              description: See `systemctl status kdoctor-metrics.timer kdoctor-metrics.service` there.
