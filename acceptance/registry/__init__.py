"""Provider and module installation from an HTTPS registry on loopback. Needs git, gpg and openssl."""
