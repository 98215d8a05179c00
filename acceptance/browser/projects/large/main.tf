# Applied with edition 1 and planned with edition 2, which makes 5,000 changes.
variable "edition" { type = number }

resource "terraform_data" "network" {
  count            = 50
  triggers_replace = var.edition
}

module "service" {
  source  = "./service"
  count   = 50
  edition = var.edition
  network = terraform_data.network[count.index].id
}
