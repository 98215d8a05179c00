# Applied with edition 1 and planned with edition 2.
variable "edition" { type = number }

variable "password" {
  default   = "hunter2"
  sensitive = true
}

locals {
  markup = "</pre></script><img src=x onerror=\"document.title='injected'\">"
}

resource "terraform_data" "network" {
  triggers_replace = var.edition
}

module "app" {
  source  = "./app"
  network = terraform_data.network.id
}

resource "terraform_data" "banner" {
  for_each = toset([local.markup])
  input    = "${local.markup} ${var.edition}"
}

resource "terraform_data" "login" {
  count = var.edition - 1
  input = { user = "admin", password = var.password }
}

resource "terraform_data" "legacy" {
  count = 2 - var.edition
}

output "markup" { value = "${local.markup} ${var.edition}" }

output "password" {
  value     = "${var.password} ${var.edition}"
  sensitive = true
}
