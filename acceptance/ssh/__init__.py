"""The file and remote-exec provisioners, tested against OpenSSH. Needs root, sshd, scp, ssh-agent and openssl."""
