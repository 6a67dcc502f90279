"""The docker backend."""

from snowpea.services.backends.service import BackendService
from snowpea.services.docker.backend import DockerRemote

HOST = BackendService(DockerRemote)
