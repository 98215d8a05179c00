"""Real providers against real servers, and Terragrunt. Needs psql and openssl."""
