from django.dispatch import Signal

# Sent with `connection` and a `message` for the user, when a connection is removed or the way in
# which it is called changes. The sender holds the connection's lock.
connection_changed = Signal()
