"""A forward proxy for tests, as a script for `rig.Server`."""

import select
import socket


def tunnel_to(server):
    """Answers every CONNECT with a tunnel to this stand-in, whichever address was asked for."""

    def script(wire):
        with socket.create_connection(server.server_address) as far:
            wire.head({})
            peers = {wire.request: far, far: wire.request}
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)
        wire.hang_up()

    return script
