"""Book four nodes for a working day. `quartermaster demo` prints the variables to set."""

from os import environ as env

from quartermaster.client import Client

client = Client(env["QUARTERMASTER_URL"], env["QUARTERMASTER_USER"], env["QUARTERMASTER_PASSWORD"])
booking = client.reserve("compute", 4, start="2040-01-02T09:00Z", duration="PT8H")
print(booking.read().state, booking.address)
