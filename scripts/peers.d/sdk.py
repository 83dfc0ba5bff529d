"""The Azure SDK for Python against `capz sim`. scripts/peers runs this."""

import os
import time

from azure.core.credentials import AccessToken
from azure.core.exceptions import HttpResponseError
from azure.core.rest import HttpRequest
from azure.mgmt.network import NetworkManagementClient, models

ENDPOINT = os.environ["ENDPOINT"]
SUBSCRIPTION = os.environ["AZURE_SUBSCRIPTION_ID"]
GROUP = "by-python"


class AnyToken:
    def get_token(self, *scopes, **options):
        return AccessToken("test", int(time.time()) + 3600)


def expect(found, wanted):
    if found != wanted:
        raise AssertionError(f"found {found!r}, not {wanted!r}")


def refusal(call):
    try:
        call()
    except HttpResponseError as error:
        return error.status_code, error.error.code
    return None


def reads_what_capz_made(client):
    vnet = client.virtual_networks.get("harbour", "harbour-vnet")
    expect(vnet.provisioning_state, "Succeeded")
    expect(vnet.address_space.address_prefixes, ["10.40.0.0/16"])
    expect((vnet.tags["capz-rs_owner"], vnet.tags["team"]), ("default/harbour", "platform"))
    subnets = {subnet.name: subnet for subnet in vnet.subnets}
    prefixes = {name: subnet.address_prefix for name, subnet in subnets.items()}
    expect(prefixes, {"control-plane": "10.40.0.0/24", "nodes": "10.40.16.0/20"})
    expect([subnets["nodes"].nat_gateway.id], [gateway.id for gateway in client.nat_gateways.list("harbour")])
    balancer = client.load_balancers.get("harbour", "harbour-public-lb")
    expect([(rule.frontend_port, rule.backend_port) for rule in balancer.load_balancing_rules], [(6443, 6443)])


def creates_reads_and_deletes(client):
    url = f"{ENDPOINT}/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}?api-version=2021-04-01"
    expect(client.send_request(HttpRequest("PUT", url, json={"location": "eastus"})).status_code, 201)

    groups, vnets = client.network_security_groups, client.virtual_networks
    nsg = groups.begin_create_or_update(GROUP, "nsg", models.NetworkSecurityGroup(location="eastus")).result()
    subnet = models.Subnet(
        name="a", address_prefix="10.0.0.0/16", network_security_group=models.NetworkSecurityGroup(id=nsg.id)
    )
    wanted = models.VirtualNetwork(
        location="eastus", address_space=models.AddressSpace(address_prefixes=["10.0.0.0/8"]), subnets=[subnet]
    )
    # A second poller takes over from the first, as it would after a restart.
    token = vnets.begin_create_or_update(GROUP, "vnet", wanted).continuation_token()
    vnet = vnets.begin_create_or_update(GROUP, "vnet", wanted, continuation_token=token).result()
    expect((vnet.provisioning_state, vnet.subnets[0].network_security_group.id), ("Succeeded", nsg.id))
    expect([listed.id for listed in vnets.list(GROUP)], [vnet.id])

    in_use = refusal(lambda: groups.begin_delete(GROUP, "nsg").result())
    expect(in_use, (400, "InUseNetworkSecurityGroupCannotBeDeleted"))
    vnets.begin_delete(GROUP, "vnet").result()
    groups.begin_delete(GROUP, "nsg").result()
    expect(refusal(lambda: vnets.get(GROUP, "vnet")), (404, "ResourceNotFound"))
    expect(list(groups.list(GROUP)), [])


if __name__ == "__main__":
    network = NetworkManagementClient(AnyToken(), SUBSCRIPTION, base_url=ENDPOINT, connection_verify=os.environ["CA"])
    reads_what_capz_made(network)
    creates_reads_and_deletes(network)
