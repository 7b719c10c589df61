"""A pytest plugin for the TCK's own process. It keeps the TCK's webhook receiver on loopback."""

from functools import partialmethod

from tck.webhook.server import WebhookReceiver

WebhookReceiver.__init__ = partialmethod(WebhookReceiver.__init__, host="127.0.0.1")
