"""Finds the ports that a pod opens on its node."""

from collections.abc import Iterator
from typing import NamedTuple

from k8slint.core.objects import Place
from k8slint.core.values import entries, integer, text
from k8slint.model.pods import Pod


class HostPort(NamedTuple):
    number: int
    protocol: str
    # An empty string means every address of the node.
    address: str
    # The field that makes it a host port.
    place: Place

    def clashes_with(self, other: "HostPort") -> bool:
        is_same = (self.number, self.protocol) == (other.number, other.protocol)
        return is_same and (self.address == other.address or "" in (self.address, other.address))


def host_ports(pod: Pod) -> Iterator[HostPort]:
    # On the host's network, every container port is a host port.
    on_host = pod.spec.get("hostNetwork") is True
    for place, container in pod.long_running_containers():
        for index, port in entries(container.get("ports")):
            if number := integer(port.get("containerPort" if on_host else "hostPort")):
                address = text(port.get("hostIP"))
                yield HostPort(
                    number,
                    text(port.get("protocol")) or "TCP",
                    "" if address == "0.0.0.0" else address,
                    pod.at("hostNetwork") if on_host else place.at("ports", index, "hostPort"),
                )
