"""Protobuf bodies as messages, for a profile and for gRPC."""
