"""TLS 1.2 and 1.3 as an onlooker reads them: records, hellos, and decryption with given keys."""
