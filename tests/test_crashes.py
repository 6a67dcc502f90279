"""What a worker or a service that crashes leaves in the log."""

from snowpea.config.crashes import log_crash


def test_the_log_gets_every_place_and_kind_and_no_secret(capsys):
    secret = "dummy-token"

    def connect():
        try:
            raise ConnectionRefusedError(111, f"cannot reach /bot{secret}")
        except OSError as error:
            raise ValueError(f"bad header {secret}") from error

    try:
        connect()
    except ValueError as error:
        log_crash(ExceptionGroup(secret, [error, ImportError("no module named docker")]))
    logged = capsys.readouterr().err
    assert secret not in logged and "in connect" in logged
    kinds = [line for line in logged.splitlines() if not line.startswith((" ", "Traceback"))]
    assert kinds == [
        "ConnectionRefusedError: errno 111",
        "ValueError",
        "ImportError: no module named docker",
        "ExceptionGroup",
    ]
