import selectors
import socket
import threading


def serve_in_thread(server):
    """As `serve_forever`, but that polls to learn of `shutdown`, so it either burns CPU or is slow to stop."""
    stopping, stop = socket.socketpair()

    def serve():
        with stopping, selectors.DefaultSelector() as selector:
            for each in (server, stopping):
                selector.register(each, selectors.EVENT_READ)
            while all(key.fileobj is server for key, _ in selector.select()):
                server.handle_request()

    def shutdown():
        stop.close()
        thread.join()

    server.timeout, server.shutdown = 0, shutdown
    (thread := threading.Thread(target=serve, daemon=True)).start()
