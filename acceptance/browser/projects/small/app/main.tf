variable "network" {}

resource "terraform_data" "db" {
  triggers_replace = var.network
}

resource "terraform_data" "web" {
  count = 2
  input = { db = terraform_data.db.id, port = 8080 + count.index }
}

resource "terraform_data" "monitor" {
  depends_on = [terraform_data.web]
}
