"""Files from the Hugging Face Hub, fetched once and then read without a network."""

from __future__ import annotations

import logging
from pathlib import Path

from depth_sr_ros.errors import ModelError
from depth_sr_ros.files import cache_folder

log = logging.getLogger(__name__)


def hub_file(repository: str, name: str) -> Path:
    """The file as put in place by hand, or from the Hub's cache, or downloaded with a progress bar."""
    by_hand = cache_folder() / "hub" / repository / Path(name).name
    if by_hand.is_file():
        return by_hand

    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, name), str):
        return Path(cached)
    url = huggingface_hub.hf_hub_url(repository, name)
    log.info("Downloading %s", url)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name, token=False))
    except Exception as error:  # the Hub's HTTP library, and so its errors, differ between releases
        raise ModelError(f"cannot download {url} ({type(error).__name__}); get it and save it as {by_hand}") from None
