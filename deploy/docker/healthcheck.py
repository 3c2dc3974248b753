"""Exits with 0 while serve is counting. The image has no curl."""

import os
import ssl
import sys
import urllib.request

url = os.environ.get("RADAREDGE_HEALTH_URL", "http://127.0.0.1:8060/healthz")
# The certificate names the site, not loopback, and nothing secret is sent.
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
opener = urllib.request.build_opener(
    urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=tls)
)
try:
    opener.open(url, timeout=4).close()
except OSError as error:
    sys.exit(f"{url}: {error}")
