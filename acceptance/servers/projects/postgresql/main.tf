terraform {
  required_providers {
    postgresql = { source = "hashicorp/postgresql" }
  }
}

variable "size" { type = number }

provider "postgresql" {
  sslmode = "require"
}

resource "postgresql_role" "app" {
  name             = "app"
  login            = true
  connection_limit = var.size
}

resource "postgresql_database" "shop" {
  name             = "shop"
  owner            = postgresql_role.app.name
  connection_limit = var.size
}
