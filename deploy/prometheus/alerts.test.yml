# promtool test rules alerts.test.yml. Each case has a healthy series beside the one that must fire.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: serve down, but not for one missed scrape
    interval: 1m
    input_series:
      - {series: 'up{job="radaredge", instance="dead"}', values: 1 1 0 0 0 1}
      - {series: 'up{job="radaredge", instance="restarted"}', values: 1 1 1 0 1 1}
      - {series: 'up{job="other", instance="x"}', values: 0x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: RadarServeDown
        exp_alerts:
          - exp_labels: {severity: critical, job: radaredge, instance: dead}
            exp_annotations: &down {summary: "serve cannot be scraped, so its rooms are unknown."}
      - {eval_time: 5m, alertname: RadarServeDown}

  - name: no target at all
    interval: 1m
    input_series:
      - {series: 'up{job="other"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: RadarServeDown
        exp_alerts:
          - {exp_labels: {severity: critical, job: radaredge}, exp_annotations: *down}

  - name: each way of being unknown raises one alert, and an empty room none
    interval: 1m
    input_series:
      - {series: 'radaredge_sensor_up{sensor="empty"}', values: 1x10}
      - {series: 'radaredge_people{sensor="empty"}', values: 0x10}
      - {series: 'radaredge_sensor_up{sensor="unplugged"}', values: 1 1 0x8}
      - {series: 'radaredge_people{sensor="unplugged"}', values: 2 2 stale}
      - {series: 'radaredge_sensor_unknown{sensor="unplugged", reason="stale"}', values: _ _ 1x8}
      - {series: 'radaredge_sensor_up{sensor="new"}', values: 0x10}
      - {series: 'radaredge_sensor_unknown{sensor="new", reason="never_connected"}', values: 1x10}
      - {series: 'radaredge_sensor_up{sensor="blocked"}', values: 1x10}
      - {series: 'radaredge_sensor_unknown{sensor="blocked", reason="covered"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: RadarSensorSilent}
      - {eval_time: 4m, alertname: RadarSensorNeverConnected}
      - eval_time: 9m
        alertname: RadarSensorSilent
        exp_alerts:
          - exp_labels: {severity: critical, sensor: unplugged}
            exp_annotations: {summary: "unplugged has stopped sending."}
      - eval_time: 9m
        alertname: RadarSensorNeverConnected
        exp_alerts:
          - exp_labels: {severity: critical, sensor: new, reason: never_connected}
            exp_annotations: {summary: "new has not connected since serve started."}
      - eval_time: 9m
        alertname: RadarSensorCannotCount
        exp_alerts:
          - exp_labels: {severity: critical, sensor: blocked}
            exp_annotations: {summary: "blocked is sending, but its count is unknown."}

  - name: frames dropped, summed over causes
    interval: 1m
    input_series:
      - {series: 'radaredge_frames_counted_total{sensor="lossy"}', values: 0+920x20}
      - {series: 'radaredge_frames_dropped_total{sensor="lossy", reason="source"}', values: 0+40x20}
      - {series: 'radaredge_frames_dropped_total{sensor="lossy", reason="overload"}', values: 0+40x20}
      - {series: 'radaredge_frames_counted_total{sensor="fine"}', values: 0+980x20}
      - {series: 'radaredge_frames_dropped_total{sensor="fine", reason="source"}', values: 0+20x20}
      - {series: 'radaredge_frames_counted_total{sensor="silent"}', values: 0x20}
      - {series: 'radaredge_frames_dropped_total{sensor="silent", reason="source"}', values: 0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: RadarFramesDropped
        exp_alerts:
          - exp_labels: {severity: warning, sensor: lossy}
            exp_annotations: {summary: "lossy loses 8% of its frames."}

  - name: slow
    interval: 1m
    input_series:
      - {series: 'radaredge_stage_latency_seconds_bucket{instance="slow", stage="total", le="0.1"}', values: 0+980x20}
      - {series: 'radaredge_stage_latency_seconds_bucket{instance="slow", stage="total", le="0.25"}', values: 0+1000x20}
      - {series: 'radaredge_stage_latency_seconds_bucket{instance="slow", stage="total", le="+Inf"}', values: 0+1000x20}
      - {series: 'radaredge_stage_latency_seconds_bucket{instance="fine", stage="total", le="0.1"}', values: 0+995x20}
      - {series: 'radaredge_stage_latency_seconds_bucket{instance="fine", stage="total", le="0.25"}', values: 0+1000x20}
      - {series: 'radaredge_stage_latency_seconds_bucket{instance="fine", stage="total", le="+Inf"}', values: 0+1000x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: RadarCountingSlow
        exp_alerts:
          - exp_labels: {severity: warning, instance: slow, stage: total}
            exp_annotations: {summary: "More than 1% of frames wait over 100 ms for their count."}

  - name: a refused model is one alert for the server, and a copy in progress none
    interval: 1m
    input_series:
      - {series: 'radaredge_model_refused{instance="a", sensor="hall"}', values: 1x5}
      - {series: 'radaredge_model_refused{instance="a", sensor="lab"}', values: 1x5}
      - {series: 'radaredge_model_refused{instance="copying", sensor="hall"}', values: 0 0 0 0 1 1}
    alert_rule_test:
      - eval_time: 5m
        alertname: RadarModelRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "A deployed model is refused, and an older one counts."}

  - name: the log's budget or its disk
    interval: 1m
    input_series:
      - {series: 'radaredge_log_full{instance="budget"}', values: 1x10}
      - {series: 'radaredge_log_failing{instance="budget"}', values: 0x10}
      - {series: 'radaredge_log_full{instance="disk"}', values: 0x10}
      - {series: 'radaredge_log_failing{instance="disk"}', values: 1x10}
      - {series: 'radaredge_log_full{instance="fine"}', values: 0x10}
      - {series: 'radaredge_log_failing{instance="fine"}', values: 0x10}
    alert_rule_test:
      - eval_time: 10m
        alertname: RadarLogDiskFull
        exp_alerts:
          - exp_labels: {severity: warning, instance: budget}
            exp_annotations: &full {summary: "The frame log has no room, or cannot write."}
          - {exp_labels: {severity: warning, instance: disk}, exp_annotations: *full}

  - name: the site's file, rejections, clocks and MQTT
    interval: 1m
    input_series:
      - {series: 'radaredge_config_refused{instance="a"}', values: 1x20}
      - {series: 'radaredge_config_refused{instance="fine"}', values: 0x20}
      - {series: 'radaredge_mqtt_connected{instance="a"}', values: 0x20}
      - {series: 'radaredge_mqtt_connected{instance="fine"}', values: 1x20}
      - {series: 'radaredge_clock_skew_seconds{sensor="behind"}', values: -5x20}
      - {series: 'radaredge_clock_skew_seconds{sensor="fine"}', values: 0.5x20}
      - {series: 'radaredge_messages_rejected_total{reason="name_taken"}', values: 0+100x20}
      - {series: 'radaredge_messages_rejected_total{reason="repeated"}', values: 0+100x20}
      - {series: 'radaredge_messages_rejected_total{reason="malformed"}', values: 0x17 1 1 1}
    alert_rule_test:
      - eval_time: 20m
        alertname: RadarConfigRefused
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The site's file does not load, so serve would not survive a restart."}
      - eval_time: 20m
        alertname: RadarMqttDown
        exp_alerts:
          - exp_labels: {severity: warning, instance: a}
            exp_annotations: {summary: "The MQTT broker cannot be reached."}
      - eval_time: 20m
        alertname: RadarClockSkewed
        exp_alerts:
          - exp_labels: {severity: warning, sensor: behind}
            exp_annotations: {summary: "The clock of behind is 5s off, so labels miss their frames."}
      - eval_time: 20m
        alertname: RadarMessagesRejected
        exp_alerts:
          - exp_labels: {severity: warning, reason: name_taken}
            exp_annotations: {summary: "serve keeps rejecting messages: name_taken."}

  - name: confidence drifts, which a busy day after an empty one is not
    interval: 4m
    input_series:
      - {series: 'radaredge_people{sensor="moved"}', values: 2x510}
      - {series: 'radaredge_confidence_ratio{sensor="moved"}', values: 0.9x140 0.6x370}
      - {series: 'radaredge_people{sensor="monday"}', values: 2x30 0x109 2x370}
      - {series: 'radaredge_confidence_ratio{sensor="monday"}', values: 0.7x30 0.99x109 0.7x370}
    alert_rule_test:
      - {eval_time: 20h, alertname: RadarConfidenceDrifting}
      - eval_time: 33h
        alertname: RadarConfidenceDrifting
        exp_alerts:
          - exp_labels: {severity: warning, sensor: moved, room: occupied}
            exp_annotations: {summary: "moved is less sure of an occupied room than in the week before."}
