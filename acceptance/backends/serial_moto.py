"""Runs moto one request at a time, since its conditional writes are not atomic. usage: serial_moto.py PORT"""

import importlib
import sys
import threading


def main() -> None:
    moto = importlib.import_module("moto.moto_server.werkzeug_app")
    application, mutex = moto.DomainDispatcherApplication(moto.create_backend_app), threading.Lock()

    def handle_request(environ: object, start_response: object) -> list[bytes]:
        with mutex:
            return list(application(environ, start_response))

    importlib.import_module("werkzeug.serving").run_simple("127.0.0.1", int(sys.argv[1]), handle_request, threaded=True)


if __name__ == "__main__":
    main()
