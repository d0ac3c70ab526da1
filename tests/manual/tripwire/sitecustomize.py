"""While ROOFSIGHT_TRIPWIRE names a file, Python's connections are written there and refused."""

import os
import sys


def hook(event, arguments):
    watched = ("socket.connect", "socket.sendto", "socket.getaddrinfo", "socket.gethostbyname")
    if event in watched and (log := os.environ.get("ROOFSIGHT_TRIPWIRE")):
        with open(log, "a", encoding="utf-8") as stream:
            print(event, arguments, file=stream)
        raise OSError("The tripwire allows no connection.")


sys.addaudithook(hook)
