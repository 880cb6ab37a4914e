"""Sends a router advertisement: advertise.py INTERFACE ADDRESS. It goes to one address, so no other machine takes the route."""
import socket
import struct
import sys

interface, address = sys.argv[1:]
# Else its answers to neighbour solicitations say that it is no router, and the host drops the route.
with open(f"/proc/sys/net/ipv6/conf/{interface}/forwarding", "w") as forwarding:
    forwarding.write("1")
sender = socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
# A host believes only one that has passed no router.
sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_UNICAST_HOPS, 255)
# Type, code, checksum, hop limit, flags, the route's lifetime in seconds, and two timers.
message = struct.pack("!BBHBBHII", 134, 0, 0, 64, 0, 1800, 0, 0)
sender.sendto(message, (address, 0, 0, socket.if_nametoindex(interface)))
