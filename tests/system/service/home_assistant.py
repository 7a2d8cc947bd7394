"""A Home Assistant Core that has one person and a broker, for home_assistant.rs.

Usage: home_assistant.py FOLDER PORT USER PASSWORD

It opens no port. It prints a line of JSON, with every entity's state and the repair issues, whenever
those change. Starting only these integrations takes internal functions, so the version is pinned.
"""

import asyncio
import json
import logging
import sys

from homeassistant import bootstrap, config_entries, core, loader
from homeassistant.helpers import issue_registry
from homeassistant.setup import async_setup_component

CONFIG = {"person": [{"id": "ann", "name": "Ann", "device_trackers": ["device_tracker.keys"]}]}
# `mqtt` and `person` depend on these only for their web pages.
WEB_INTEGRATIONS = {"http", "file_upload", "image_upload"}


async def start(folder):
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    hass.config.latitude, hass.config.longitude = 48.0, 11.0
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, CONFIG)
    assert await bootstrap.async_load_base_functionality(hass)
    hass.config.components.update(WEB_INTEGRATIONS)
    for integration in ("homeassistant", "zone", "person", "mqtt"):
        assert await async_setup_component(hass, integration, CONFIG), integration
    await hass.async_start()
    return hass


async def add_broker(hass, port, username, password):
    """Fills in the form that a user would."""
    flows = hass.config_entries.flow
    form = await flows.async_init("mqtt", context={"source": "user"})
    answers = {
        "broker": "127.0.0.1",
        "port": int(port),
        "username": username,
        "password": password,
        "other_settings": {"set_client_cert": False, "set_ca_cert": "off"},
    }
    outcome = await flows.async_configure(form["flow_id"], answers)
    assert outcome["type"] == "create_entry", outcome


async def main(folder, *login):
    logging.basicConfig(level=logging.WARNING)
    hass = await start(folder)
    await add_broker(hass, *login)
    printed = None
    while True:
        seen = {state.entity_id: state.state for state in hass.states.async_all()}
        seen["issues"] = [issue for _, issue in issue_registry.async_get(hass).issues]
        if seen != printed:
            print(json.dumps(printed := seen), flush=True)
        await asyncio.sleep(0.1)


asyncio.run(main(*sys.argv[1:]))
