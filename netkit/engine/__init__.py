"""What the commands share: targets, the decoder chain, the runner and the client."""
