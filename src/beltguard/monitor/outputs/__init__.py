"""Sending stored events on: to an MQTT broker and to a webhook."""
