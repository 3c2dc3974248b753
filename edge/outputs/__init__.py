"""Where results go: Prometheus, MQTT, ZeroMQ subscribers, a site's server and the web page."""
