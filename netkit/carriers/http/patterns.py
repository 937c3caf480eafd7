"""How HTTP messages begin. Apart from the decoder, which loads only when HTTP is seen."""

REQUEST_START = rb"(?:\r?\n){0,2}[A-Za-z][A-Za-z_-]{2,23} [^\r\n]+ HTTP/1\.\d *\r?\n"
RESPONSE_START = rb"HTTP/1\.\d +\d{3}"
