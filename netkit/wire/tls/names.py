"""The names that IANA gives to versions, cipher suites and alerts."""

from typing import NamedTuple

TLS_1_2, TLS_1_3 = 0x0303, 0x0304

_VERSIONS = {0x0300: "SSL 3.0", 0x0301: "1.0", 0x0302: "1.1", TLS_1_2: "1.2", TLS_1_3: "1.3"}
# For each key exchange, the number of its AES-128 suite. The AES-256 one is the next.
_GCM = {
    "RSA": 0x009C,
    "DHE_RSA": 0x009E,
    "DHE_DSS": 0x00A2,
    "PSK": 0x00A8,
    "DHE_PSK": 0x00AA,
    "RSA_PSK": 0x00AC,
    "ECDHE_ECDSA": 0xC02B,
    "ECDH_ECDSA": 0xC02D,
    "ECDHE_RSA": 0xC02F,
    "ECDH_RSA": 0xC031,
    "ECDHE_PSK": 0xD001,
}
_CHACHA20 = ("ECDHE_RSA", "ECDHE_ECDSA", "DHE_RSA", "PSK", "ECDHE_PSK", "DHE_PSK", "RSA_PSK")
SUITES = {
    0x1301: "TLS_AES_128_GCM_SHA256",
    0x1302: "TLS_AES_256_GCM_SHA384",
    0x1303: "TLS_CHACHA20_POLY1305_SHA256",
    **{number: f"TLS_{name}_WITH_AES_128_GCM_SHA256" for name, number in _GCM.items()},
    **{number + 1: f"TLS_{name}_WITH_AES_256_GCM_SHA384" for name, number in _GCM.items()},
    **{
        number: f"TLS_{name}_WITH_CHACHA20_POLY1305_SHA256"
        for number, name in enumerate(_CHACHA20, 0xCCA8)
    },
    # The commonest of those that are not decrypted.
    0x002F: "TLS_RSA_WITH_AES_128_CBC_SHA",
    0x0035: "TLS_RSA_WITH_AES_256_CBC_SHA",
    0x003C: "TLS_RSA_WITH_AES_128_CBC_SHA256",
    0x003D: "TLS_RSA_WITH_AES_256_CBC_SHA256",
    0x1304: "TLS_AES_128_CCM_SHA256",
    0x1305: "TLS_AES_128_CCM_8_SHA256",
    0xC009: "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA",
    0xC00A: "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA",
    0xC013: "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA",
    0xC014: "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA",
    0xC023: "TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA256",
    0xC024: "TLS_ECDHE_ECDSA_WITH_AES_256_CBC_SHA384",
    0xC027: "TLS_ECDHE_RSA_WITH_AES_128_CBC_SHA256",
    0xC028: "TLS_ECDHE_RSA_WITH_AES_256_CBC_SHA384",
}
_ALERTS = {
    0: "close_notify",
    10: "unexpected_message",
    20: "bad_record_mac",
    22: "record_overflow",
    40: "handshake_failure",
    42: "bad_certificate",
    43: "unsupported_certificate",
    44: "certificate_revoked",
    45: "certificate_expired",
    46: "certificate_unknown",
    47: "illegal_parameter",
    48: "unknown_ca",
    49: "access_denied",
    50: "decode_error",
    51: "decrypt_error",
    70: "protocol_version",
    71: "insufficient_security",
    80: "internal_error",
    86: "inappropriate_fallback",
    90: "user_canceled",
    100: "no_renegotiation",
    109: "missing_extension",
    110: "unsupported_extension",
    112: "unrecognized_name",
    113: "bad_certificate_status_response",
    115: "unknown_psk_identity",
    116: "certificate_required",
    120: "no_application_protocol",
}


class CipherSuite(NamedTuple):
    """A cipher suite that can be decrypted."""

    is_gcm: bool
    key_size: int
    hash_name: str
    hash_size: int


_READ = {
    "AES_128_GCM_SHA256": CipherSuite(True, 16, "sha256", 32),
    "AES_256_GCM_SHA384": CipherSuite(True, 32, "sha384", 48),
    "CHACHA20_POLY1305_SHA256": CipherSuite(False, 32, "sha256", 32),
}


def readable_suite(number: int) -> CipherSuite | None:
    return next((each for end, each in _READ.items() if suite_name(number).endswith(end)), None)


def version_name(number: int) -> str:
    return _VERSIONS.get(number) or f"{number:#06x}"


def suite_name(number: int) -> str:
    return SUITES.get(number) or f"{number:#06x}"


def alert_name(number: int) -> str:
    return _ALERTS.get(number) or str(number)
