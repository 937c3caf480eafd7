"""`netkit proxy`: a relay between clients and one server, which shows, records and impairs.

`udp` and `tcp` move the bytes. They show each payload to the `inspector`, which decodes it, records
it, and asks the `impairment` what to do to it.
"""
