"""The contract of the remote backends, tested against servers on loopback. Needs moto."""
