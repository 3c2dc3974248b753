# The site's server. Only the sensors listed here are let in, and one that never connects raises an alert.
# Command: serve
sensors:
  lobby:
  meeting-room:

stream: tcp://0.0.0.0:5555
http:
  host: 0.0.0.0
  # Without TLS, tokens and counts cross the network in the clear.
  # tls_certificate: tls/certificate.pem
  # tls_key: tls/key.pem
keys: keys

model: /var/lib/radaredge/models
log:
  folder: /var/lib/radaredge/log
