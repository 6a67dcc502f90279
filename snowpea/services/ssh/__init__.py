"""The ssh backend."""

from snowpea.services.backends.service import BackendService
from snowpea.services.ssh.backend import SshRemote

HOST = BackendService(SshRemote)
