# docs/operating.md says what to do about each alert.
groups:
  - name: radaredge
    rules:
      - alert: RadarServeDown
        expr: up{job="radaredge"} == 0 or absent(up{job="radaredge"})
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "serve cannot be scraped, so its rooms are unknown."

      - alert: RadarSensorSilent
        expr: radaredge_sensor_up == 0 unless ignoring (reason) radaredge_sensor_unknown{reason="never_connected"}
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sensor }} has stopped sending."

      - alert: RadarSensorNeverConnected
        expr: radaredge_sensor_unknown{reason="never_connected"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sensor }} has not connected since serve started."

      # Without the reason as a label, since one that alternates would keep restarting the wait.
      - alert: RadarSensorCannotCount
        expr: radaredge_sensor_up == 1 unless radaredge_people
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.sensor }} is sending, but its count is unknown."

      - alert: RadarFramesDropped
        expr: |
          sum without (reason) (rate(radaredge_frames_dropped_total[5m]))
            / (sum without (reason) (rate(radaredge_frames_dropped_total[5m])) + rate(radaredge_frames_counted_total[5m]))
            > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} loses {{ $value | humanizePercentage }} of its frames."

      - alert: RadarCountingSlow
        expr: histogram_quantile(0.99, rate(radaredge_stage_latency_seconds_bucket{stage="total"}[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 1% of frames wait over 100 ms for their count."

      - alert: RadarModelRefused
        expr: max without (sensor) (radaredge_model_refused) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A deployed model is refused, and an older one counts."

      - alert: RadarLogDiskFull
        expr: radaredge_log_full == 1 or radaredge_log_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The frame log has no room, or cannot write."

      - alert: RadarConfigRefused
        expr: radaredge_config_refused == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "The site's file does not load, so serve would not survive a restart."

      - alert: RadarMessagesRejected
        expr: rate(radaredge_messages_rejected_total{reason!="repeated"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "serve keeps rejecting messages: {{ $labels.reason }}."

      - alert: RadarClockSkewed
        expr: abs(radaredge_clock_skew_seconds) > 2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The clock of {{ $labels.sensor }} is {{ $value | humanizeDuration }} off, so labels miss their frames."

      - alert: RadarMqttDown
        expr: radaredge_mqtt_connected == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The MQTT broker cannot be reached."

  # An empty room is easier to be sure of, so the two are judged apart; else every Monday would be a drift.
  - name: radaredge-drift
    interval: 1m
    rules:
      - record: room:radaredge_confidence_ratio:sampled
        expr: radaredge_confidence_ratio and radaredge_people > 0
        labels: {room: occupied}

      - record: room:radaredge_confidence_ratio:sampled
        expr: radaredge_confidence_ratio and radaredge_people == 0
        labels: {room: empty}

      - alert: RadarConfidenceDrifting
        expr: |
          avg_over_time(room:radaredge_confidence_ratio:sampled[7d] offset 1d)
            - avg_over_time(room:radaredge_confidence_ratio:sampled[1d]) > 0.1
          and count_over_time(room:radaredge_confidence_ratio:sampled[1d]) >= 60
          and count_over_time(room:radaredge_confidence_ratio:sampled[7d] offset 1d) >= 60
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} is less sure of an {{ $labels.room }} room than in the week before."
