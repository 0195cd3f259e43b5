"""A joblib backend for a Dask cluster.

joblib's own waits for ever on a task that keeps killing its workers, runs everything in this process when the cluster
has one thread, and counts threads where we run one task a process.
"""

import logging
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, Future, KilledWorker
from joblib import ParallelBackendBase

from beltguard.core.errors import BeltguardError, UsageError
from beltguard.core.progress import say
from beltguard.workflow.workers import DYING

WAIT_S = 5


class Cluster(ParallelBackendBase):
    supports_retrieve_callback = True

    def __init__(self, address: str) -> None:
        super().__init__()
        self.address = address
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # its tracebacks precede our messages
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            self.client = Client(address, timeout=WAIT_S, set_as_default=False)
        except (ValueError, TypeError, RuntimeError) as error:
            raise UsageError(
                f"--scheduler '{address}' cannot be used ({error}). Give one like tcp://host:8786."
            ) from error
        except OSError as error:
            raise BeltguardError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or check the address."
            ) from error
        try:
            self.client.wait_for_workers(1, timeout=WAIT_S)
        except TimeoutError:
            self.close()
            raise BeltguardError(f"The cluster has no workers. Start some with `dask worker {address}`.") from None
        self.workers = len(self.client.nthreads())
        say(f"Workers at {address}: {self.workers}")

    def close(self) -> None:
        """Disconnecting also cancels the tasks that have not started."""
        self.client.close()

    def effective_n_jobs(self, n_jobs: int) -> int:
        """At least two, as joblib keeps a single job to itself."""
        return max(2, self.workers if n_jobs == -1 else n_jobs)

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future:
        future = self.client.submit(func, pure=False)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future) -> Any:
        try:
            return out.result()
        except KilledWorker:
            raise BeltguardError(DYING) from None
        except CancelledError:
            raise BeltguardError(f"The scheduler at {self.address} was lost. The same command resumes.") from None
        finally:
            out.release()
