variable "edition" {}
variable "network" {}

resource "terraform_data" "db" {
  triggers_replace = var.network
}

resource "terraform_data" "web" {
  count = 49 * var.edition
  input = { db = terraform_data.db.id, name = "web-${count.index}" }
}
