"""Events posted to a web address."""

import requests

from beltguard.core.errors import UsageError
from beltguard.monitor.address import Address, secret
from beltguard.monitor.outputs.delivery import Output
from beltguard.monitor.site import WebhookSettings
from beltguard.monitor.store import Event

_TIMEOUT_S = 10


class Webhook(Output):
    name = "webhook"

    def __init__(self, settings: WebhookSettings) -> None:
        self._address = Address(settings.url, "webhook.url", ("https", "http"))
        self._headers = {"Authorization": f"Bearer {secret(settings.token, 'webhook.token')}"} if settings.token else {}
        if settings.ca_file and not settings.ca_file.is_file():
            raise UsageError(f"webhook.ca_file: {settings.ca_file}: no such file.")
        self._verify = str(settings.ca_file) if settings.ca_file else True

    def send(self, event: Event) -> bool:
        try:
            # A redirect would turn the POST into a GET without the event, and could carry it to another host.
            with requests.post(
                self._address.url,
                json=event,
                headers=self._headers,
                timeout=_TIMEOUT_S,
                allow_redirects=False,
                stream=True,
                verify=self._verify,
            ) as answer:
                self.problem = "" if 200 <= answer.status_code < 300 else f"it answers {answer.status_code}"
        except (OSError, ValueError) as error:  # the error's text holds the address, which may be secret
            self.problem = f"it cannot be reached ({type(error).__name__})"
        return not self.problem
