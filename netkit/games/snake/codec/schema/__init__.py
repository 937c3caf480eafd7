"""The three revisions of the wire format.

After editing a `.proto` file, run this from the top of the repository. Use the lowest
grpcio-tools that pyproject.toml allows, since generated code refuses any older protobuf.

    python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. \\
        netkit/games/snake/codec/schema/*.proto
"""
