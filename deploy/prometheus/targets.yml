# Each serve's HTTP port. Prometheus follows changes to this file by itself.
- targets: ["127.0.0.1:8060"]
