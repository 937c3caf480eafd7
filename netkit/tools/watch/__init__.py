"""`netkit watch`: following a source of messages, for the inspector or for a pipe."""
