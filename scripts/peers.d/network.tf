# A default cluster's network, as 19 azurerm resources. It is for `capz sim` alone: scripts/peers runs it.

variable "metadata_host" {
  description = "The simulator's address and port"
  type        = string
}

provider "azurerm" {
  features {}
  metadata_host                   = var.metadata_host
  subscription_id                 = "00000000-0000-0000-0000-000000000001"
  tenant_id                       = "00000000-0000-0000-0000-000000000002"
  client_id                       = "00000000-0000-0000-0000-000000000003"
  client_secret                   = "not-a-secret"
  use_msi                         = false
  use_cli                         = false
  use_oidc                        = false
  use_aks_workload_identity       = false
  resource_provider_registrations = "none"
  disable_terraform_partner_id    = true
}

resource "azurerm_resource_group" "cluster" {
  name     = "by-tofu"
  location = "westeurope"
}

locals {
  group    = azurerm_resource_group.cluster.name
  location = azurerm_resource_group.cluster.location
  roles = {
    control-plane = { cidr = "10.0.0.0/16", ports = { allow_ssh = 22, allow_apiserver = 6443 } }
    node          = { cidr = "10.1.0.0/16", ports = {} }
  }
}

resource "azurerm_virtual_network" "cluster" {
  name                = "vnet"
  resource_group_name = local.group
  location            = local.location
  address_space       = ["10.0.0.0/8"]
}

resource "azurerm_subnet" "role" {
  for_each             = local.roles
  name                 = each.key
  resource_group_name  = local.group
  virtual_network_name = azurerm_virtual_network.cluster.name
  address_prefixes     = [each.value.cidr]
}

resource "azurerm_network_security_group" "role" {
  for_each            = local.roles
  name                = "${each.key}-nsg"
  resource_group_name = local.group
  location            = local.location

  dynamic "security_rule" {
    for_each = each.value.ports
    content {
      name                       = security_rule.key
      priority                   = 2200 + index(keys(each.value.ports), security_rule.key)
      direction                  = "Inbound"
      access                     = "Allow"
      protocol                   = "Tcp"
      source_address_prefix      = "*"
      source_port_range          = "*"
      destination_address_prefix = "*"
      destination_port_range     = security_rule.value
    }
  }
}

resource "azurerm_subnet_network_security_group_association" "role" {
  for_each                  = local.roles
  subnet_id                 = azurerm_subnet.role[each.key].id
  network_security_group_id = azurerm_network_security_group.role[each.key].id
}

resource "azurerm_route_table" "node" {
  name                = "node-routetable"
  resource_group_name = local.group
  location            = local.location
}

resource "azurerm_subnet_route_table_association" "node" {
  subnet_id      = azurerm_subnet.role["node"].id
  route_table_id = azurerm_route_table.node.id
}

resource "azurerm_public_ip" "use" {
  for_each            = toset(["apiserver", "natgw"])
  name                = "pip-${each.key}"
  resource_group_name = local.group
  location            = local.location
  sku                 = "Standard"
  allocation_method   = "Static"
}

resource "azurerm_nat_gateway" "node" {
  name                = "node-natgw"
  resource_group_name = local.group
  location            = local.location
}

resource "azurerm_nat_gateway_public_ip_association" "node" {
  nat_gateway_id       = azurerm_nat_gateway.node.id
  public_ip_address_id = azurerm_public_ip.use["natgw"].id
}

resource "azurerm_subnet_nat_gateway_association" "node" {
  subnet_id      = azurerm_subnet.role["node"].id
  nat_gateway_id = azurerm_nat_gateway.node.id
}

resource "azurerm_lb" "api" {
  name                = "public-lb"
  resource_group_name = local.group
  location            = local.location
  sku                 = "Standard"

  frontend_ip_configuration {
    name                 = "frontend"
    public_ip_address_id = azurerm_public_ip.use["apiserver"].id
  }
}

resource "azurerm_lb_backend_address_pool" "api" {
  name            = "control-plane"
  loadbalancer_id = azurerm_lb.api.id
}

resource "azurerm_lb_probe" "api" {
  name            = "readyz"
  loadbalancer_id = azurerm_lb.api.id
  protocol        = "Https"
  port            = 6443
  request_path    = "/readyz"
}

resource "azurerm_lb_rule" "api" {
  name                           = "https"
  loadbalancer_id                = azurerm_lb.api.id
  frontend_ip_configuration_name = "frontend"
  backend_address_pool_ids       = [azurerm_lb_backend_address_pool.api.id]
  probe_id                       = azurerm_lb_probe.api.id
  protocol                       = "Tcp"
  frontend_port                  = 6443
  backend_port                   = 6443
  disable_outbound_snat          = true
}
